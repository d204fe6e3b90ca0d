"""The published evidence bundles and their index."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from control_plane.errors import GateError
from control_plane.git.objects import FOLDER, Entry, make_tree
from control_plane.git.store import ObjectStore
from control_plane.publishing.folder import PublicFolder
from control_plane.text import decode, quote_path
from schemas.public_folder import BUNDLE_FOLDERS, MAX_BUNDLE_BYTES, SHARDS, Bundle, is_bundle_path, shard_path

log = logging.getLogger(__name__)
_ABSENT = Entry("000000", "")


class Bundles:
    """Starts out knowing nothing of the disk: it checks each file it is given, and then sweeps the rest."""

    def __init__(self, store: ObjectStore, folder: PublicFolder) -> None:
        self._store = store
        self._folder = folder
        self._empty_tree = make_tree(store.algorithm, {}).oid
        self._trees = dict.fromkeys(BUNDLE_FOLDERS, self._empty_tree)
        self._own: set[str] = set()
        self._published: dict[str, Bundle] = {}
        self._shards: defaultdict[str, list[Bundle]] = defaultdict(list)
        self._stale_shards: set[str] = set()
        self._failed: dict[str, Callable[[], bytes | None]] = {}
        self.last_landing = 0

    def add_own(self, rows: Iterator[tuple[int, str, bytes]]) -> None:
        """The gate's own files hold their paths for good: no commit can replace or withdraw one."""
        newest = self.last_landing
        for number, path, content in rows:
            self._own.add(path)
            self._publish(path, partial(bytes, content))
            newest = number
        self.last_landing = newest

    def follow(self, commit: str | None) -> None:
        """Publish and withdraw what differs between the last commit followed and this one."""
        for folder, before in self._trees.items():
            entry = self._store.entry_at(self._store.tree_of(commit), folder) if commit else None
            after = entry.oid if entry and entry.mode == FOLDER else self._empty_tree
            if after == before:
                continue
            changes = self._changes(folder, before, after)
            changes = {path: new for path, new in changes.items() if path not in self._own}
            for path in changes:
                self._unlist(path, delete=not changes[path].is_regular_file)
            for path, new in changes.items():
                if new.is_regular_file:
                    self._publish(path, partial(self._read_blob, new.oid))
            self._trees[folder] = after

    def sweep(self) -> None:
        for folder in BUNDLE_FOLDERS:
            self._folder.sweep(folder, keep=self._published)
        self._folder.sweep(SHARDS, keep=self._shards)

    def retry_failed(self) -> None:
        for path, load in list(self._failed.items()):
            self._publish(path, load, quiet=True)

    def write_index(self) -> None:
        for shard in list(self._stale_shards):
            if bundles := self._shards[shard]:
                self._folder.write(shard, json.dumps(sorted(bundles)).encode())
            else:
                self._folder.remove(shard)
            self._stale_shards.remove(shard)

    def _changes(self, folder: str, before: str, after: str) -> dict[str, Entry]:
        """Each path that differs between two trees of `folder`, with what is there now."""
        changes = {}
        # A new process, since the one that stays running can still see packs that were deleted.
        if self._store.git.attempt("cat-file", "-e", before).status:
            # History was rewritten and pruned, so all that we published is in doubt.
            known = (*self._published, *self._failed)
            changes = {path: _ABSENT for path in known if path.startswith(f"{folder}/")}
            before = self._empty_tree
        output = self._store.git.run("diff-tree", "-r", "-z", "--no-renames", before, after)
        fields = decode(output).split("\0")
        for summary, name in zip(fields[0::2], fields[1::2], strict=False):
            _, mode, _, oid, _ = summary.split(" ")
            changes[f"{folder}/{name}"] = Entry(mode, oid)
        return changes

    def _read_blob(self, oid: str) -> bytes | None:
        header = self._store.git.header(oid)
        return None if header and header[2] > MAX_BUNDLE_BYTES else self._store.read(oid)

    def _publish(self, path: str, load: Callable[[], bytes | None], quiet: bool = False) -> None:
        self._unlist(path)
        if not is_bundle_path(path):
            log.warning("%s is not published: its name is not a plain UTF-8 path.", quote_path(path))
            return
        try:
            content = load()
            if content is None:
                log.warning("%s is not published: it is over %d bytes.", quote_path(path), MAX_BUNDLE_BYTES)
                self._unlist(path, delete=True)
                return
            self._write(path, content)
        except (OSError, GateError) as error:
            if not quiet:
                log.warning("%s is not published yet: %s", quote_path(path), error)
            self._unlist(path, delete=True)
            self._failed[path] = load
            return
        bundle = self._published[path] = Bundle(path, hashlib.sha256(content).hexdigest(), len(content))
        self._shards[shard_path(bundle.sha256)].append(bundle)
        self._stale_shards.add(shard_path(bundle.sha256))

    def _write(self, path: str, content: bytes) -> None:
        try:
            self._folder.write(path, content)
        except IsADirectoryError:
            for inner in [inner for inner in self._published if inner.startswith(f"{path}/")]:
                self._unlist(inner)
            self._folder.sweep(path, keep=())
            (self._folder.root / path).rmdir()
            self._folder.write(path, content)

    def _unlist(self, path: str, delete: bool = False) -> None:
        self._failed.pop(path, None)
        if bundle := self._published.pop(path, None):
            self._shards[shard_path(bundle.sha256)].remove(bundle)
            self._stale_shards.add(shard_path(bundle.sha256))
        if delete and is_bundle_path(path):
            with suppress(OSError):  # Off the index it is never served, and the next start sweeps it.
                self._folder.remove(path)
