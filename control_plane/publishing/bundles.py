"""The published evidence bundles and their index."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import get_args

from control_plane.diffs.forgeries import passes_for_record
from control_plane.errors import GateError
from control_plane.git.objects import FOLDER, Entry
from control_plane.git.store import ObjectStore
from control_plane.publishing.folder import PublicFolder
from control_plane.record.attestation import Landing
from control_plane.record.format1 import Verdict
from control_plane.record.verifier import VerifiedEntry
from control_plane.text import quote_path, sha256
from schemas.public_folder import BUNDLE_FOLDERS, MAX_BUNDLE_BYTES, SHARDS, Bundle, is_bundle_path, shard_path

log = logging.getLogger(__name__)


class Bundles:
    """Starts out knowing nothing of the disk: it checks each file it is given, and then sweeps the rest."""

    def __init__(self, store: ObjectStore, folder: PublicFolder) -> None:
        self._store = store
        self._folder = folder
        self._empty_tree = store.empty_tree
        self._trees = dict.fromkeys(BUNDLE_FOLDERS, self._empty_tree)
        self._published: dict[str, Bundle] = {}
        self._shards: defaultdict[str, list[Bundle]] = defaultdict(list)
        self._stale_shards: set[str] = set()
        self._failed: dict[str, Callable[[], bytes | None]] = {}
        self.last_entry = 0
        self.verdicts = dict.fromkeys(get_args(Verdict), 0)

    def add_own(self, entries: Iterator[tuple[int, VerifiedEntry]]) -> None:
        """The gate's own files hold their paths for good: no commit can replace or withdraw one."""
        for self.last_entry, entry in entries:
            for path, content in entry.public_files().items():
                self._publish(path, partial(bytes, content))
            if isinstance(entry.facts, Landing):
                self.verdicts[entry.facts.verdict] += 1

    def follow(self, commit: str | None) -> None:
        """Publish and withdraw what differs between the last commit followed and this one."""
        for folder, before in self._trees.items():
            entry = self._store.entry_at(self._store.tree_of(commit), folder) if commit else None
            after = entry.oid if entry and entry.mode == FOLDER else self._empty_tree
            if after == before:
                continue
            blobs = {
                path: new.oid if new and new.is_regular_file else None
                for path, new in self._changes(folder, before, after).items()
                if not passes_for_record(path, b"")
            }
            for path, oid in blobs.items():
                self._unlist(path, delete=oid is None)
            for path, oid in blobs.items():
                if oid:
                    self._publish(path, partial(self._read_blob, oid))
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

    def _changes(self, folder: str, before: str, after: str) -> dict[str, Entry | None]:
        """Each path that differs between two trees of `folder`, with what is there now."""
        changes: dict[str, Entry | None] = {}
        if not self._store.has_on_disk(before):
            # History was rewritten and pruned, so all that we published is in doubt.
            known = (*self._published, *self._failed)
            changes = {path: None for path in known if path.startswith(f"{folder}/")}
            before = self._empty_tree
        return changes | {f"{folder}/{name}": new for name, new in self._store.changes(before, after).items()}

    def _read_blob(self, oid: str) -> bytes | None:
        return None if self._store.size_of(oid) > MAX_BUNDLE_BYTES else self._store.read(oid)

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
        bundle = self._published[path] = Bundle(path, sha256(content), len(content))
        self._shards[shard_path(bundle.sha256)].append(bundle)
        self._stale_shards.add(shard_path(bundle.sha256))

    def _write(self, path: str, content: bytes) -> None:
        try:
            self._folder.write(path, content)
        except IsADirectoryError:  # Left by a server that published what has since been withdrawn.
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
