"""Having a checkout follow its branch, as in a fast-forward, without running the operator's filters.

Git's own lock on the index is held from the first file that changes until the branch has moved. So if we are
killed in between, no commit can take up half a change, and the next merge finishes the work.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

from control_plane.errors import GateError
from control_plane.git.door import Git
from control_plane.git.index_format import index_rows
from control_plane.git.location import Location
from control_plane.git.objects import FILE, LINK, Entry, make_object
from control_plane.git.reader import TreeReader
from control_plane.git.repository import Repository
from control_plane.git.store import ObjectStore
from control_plane.git.workbench import Workbench
from control_plane.git.worktree import NotARegularFile, WorkTree
from control_plane.text import decode, one_line, quote_path

# Agents read these too.
_PUT_AWAY = "Nothing is merged until the operator commits or stashes them."
_MOVE_AWAY = "Nothing is merged until the operator moves it. `git status --ignored` shows it."
_OUR_LOCK = b"uni-gate is merging. If it was killed, `uni-gate sync` finishes the merge.\n"
_FEW_PATHS = 100
Reader = Callable[[str], bytes | None]
Rewriter = Callable[[Reader], Mapping[str, bytes]]
"""Given one version of the files, the new content of those that must change."""


class InTheWay(GateError):
    """Something of the operator's holds a merge up."""


class Checkout:
    def __init__(self, repository: Repository, location: Location) -> None:
        self._repository, self._root, self._files = repository, location.root, WorkTree(location.root)
        self._index, self._lock, self._draft, self._before = (
            location.git_dir / f"index{suffix}" for suffix in ("", ".lock", ".uni-gate", ".uni-gate-before")
        )
        places = {"GIT_DIR": str(location.git_dir), "GIT_WORK_TREE": str(location.root)}
        settings = {"submodule.recurse": "false"}
        for driver in _filter_drivers(location, places):
            settings |= {f"{driver}.{key}": "" for key in ("clean", "smudge", "process")}
            settings[f"{driver}.required"] = "false"
        self._git = Git(self._root, places | {"GIT_INDEX_FILE": str(self._draft)}, settings)

    def require_clear_way(self, bench: Workbench, old_tree: str, new_tree: str) -> None:
        """Fail unless `following` would lose nothing. `bench` holds the new tree."""
        if self._lock.exists() and not self._holds_our_lock():
            raise self._locked()
        if self._is_plainly_clear(bench, old_tree, new_tree):
            return
        with bench.for_git() as store:
            objects = {"GIT_OBJECT_DIRECTORY": str(store.objects)}
            with self._drafting(store, old_tree, new_tree, objects):
                self._read_tree("-n", old_tree, new_tree, env=objects)

    def _is_plainly_clear(self, bench: Workbench, old_tree: str, new_tree: str) -> bool:
        """Whether each changed path is untouched. For a small change, this looks at no other file."""
        paths = {path for path, _, _ in bench.differences(old_tree, new_tree)}
        if any(self._untracked_in_the_way(bench, old_tree, new_tree, path) for path in paths):
            return False
        is_small = len(paths) <= _FEW_PATHS
        asked = ("-z", "--name-only", old_tree, "--", *(paths if is_small else ()))
        done = self._git.attempt("diff-index", *asked, env={"GIT_INDEX_FILE": str(self._index)})
        touched = set(decode(done.stdout).split("\0")[:-1])
        return done.status == 0 and (not touched if is_small else paths.isdisjoint(touched))

    @contextmanager
    def following(self, old_tree: str, new_tree: str, rewrite: Rewriter | None) -> Iterator[None]:
        """The branch moves inside this. If that fails, the checkout goes back."""
        with self._locking(), self._drafting(self._repository.store, old_tree, new_tree, {}):
            self._read_tree(old_tree, new_tree)
            try:
                if rewrite:
                    self._rewrite(new_tree, rewrite)
                self._publish_draft()
                yield
            except Exception:
                self._read_tree(new_tree, old_tree)
                if self._before.exists():
                    self._before.replace(self._index)
                raise

    def release_lock(self) -> None:
        """The caller holds the repository's lock, so whoever of us left this one is dead."""
        if self._holds_our_lock():
            self._drop_drafts()
            self._lock.unlink()

    def _drop_drafts(self) -> None:
        for path in (self._draft, self._before, self._draft.with_name(f"{self._draft.name}.lock")):
            path.unlink(missing_ok=True)

    def _holds_our_lock(self) -> bool:
        with suppress(FileNotFoundError):
            return self._lock.stat().st_size == len(_OUR_LOCK) and self._lock.read_bytes() == _OUR_LOCK
        return False

    def _locked(self) -> InTheWay:
        return InTheWay(f"Another git is at work in the checkout: {self._lock} exists.", "Let it finish.")

    @contextmanager
    def _locking(self) -> Iterator[None]:
        if not self._holds_our_lock():
            note = self._lock.with_name("index.uni-gate-note")
            note.write_bytes(_OUR_LOCK)
            try:
                os.link(note, self._lock)  # So that it is never there without saying whose it is.
            except FileExistsError as error:
                raise self._locked() from error
            finally:
                note.unlink()
        try:
            yield
        finally:
            self._lock.unlink(missing_ok=True)

    @contextmanager
    def _drafting(
        self, store: ObjectStore, old_tree: str, new_tree: str, env: Mapping[str, str]
    ) -> Iterator[None]:
        """Git works on a second name for the index, and replaces that rather than write into it."""
        self._drop_drafts()
        try:
            with suppress(FileNotFoundError):
                os.link(self._index, self._draft)
                os.link(self._index, self._before)
            self._take_up_written_files(store, old_tree, new_tree, env)
            yield
        finally:
            self._drop_drafts()

    def _publish_draft(self) -> None:
        second_name = self._draft.with_name(f"{self._draft.name}.lock")
        os.link(self._draft, second_name)
        second_name.replace(self._index)
        second_name.unlink(missing_ok=True)  # It stays if git left the draft as the very same file.

    def _read_tree(self, *arguments: str, env: Mapping[str, str] | None = None) -> None:
        read_tree = partial(self._git.attempt, "read-tree", "-m", "-u", *arguments, env=env)
        if read_tree().status:
            self._refresh(env)  # A file may only have been saved again.
            if (done := read_tree()).status:
                said = one_line(done.stderr.strip())
                raise InTheWay(f"The checkout's own changes are in the way: {said}", _PUT_AWAY)

    def _refresh(self, env: Mapping[str, str] | None = None) -> None:
        """It looks at every file of the checkout."""
        self._git.attempt("update-index", "-q", "--ignore-submodules", "--refresh", env=env)

    def _take_up_written_files(
        self, store: ObjectStore, old_tree: str, new_tree: str, env: Mapping[str, str]
    ) -> None:
        """A file that is already as the merge wants it, as after a kill, is in nobody's way."""
        written, resuming = {}, self._holds_our_lock()
        for path, old, new in store.differences(old_tree, new_tree):
            found = self._content_of(path, new) if new else None
            wanted = store.read(new.oid) if new and found is not None else None
            if new and found is not None and found == wanted:
                written[path] = old, new
            elif resuming and found == b"" and (old is None or store.size_of(old.oid)):
                (self._root / path).unlink()  # Git was killed between making the file and filling it.
            elif blocker := self._untracked_in_the_way(store, old_tree, new_tree, path):
                raise InTheWay(f"In the checkout, {blocker} is in the way.", _MOVE_AWAY)
        if written:
            staged = self._staged()
            unstaged = {path: new for path, (old, new) in written.items() if staged.get(path) == old}
            self._git.run(
                "update-index", "-z", "--replace", "--index-info", stdin=index_rows(unstaged), env=env
            )
            self._refresh(env)

    def _content_of(self, path: str, expected: Entry) -> bytes | None:
        place = self._root / path
        with suppress(NotARegularFile, OSError):
            if expected.mode == LINK:
                return os.fsencode(place.readlink())
            status = self._files.status(path)
            if status and bool(status.st_mode & 0o100) == (expected.mode != FILE):
                return self._files.read(path)
        return None

    def _untracked_in_the_way(self, store: TreeReader, old_tree: str, new_tree: str, path: str) -> str | None:
        """Git would overwrite an ignored file without a word. No name is given that the change lacks."""
        root, parts = self._root, path.split("/")
        if store.blob_entry_at(new_tree, path) is None:
            return None
        for depth in range(1, len(parts) + 1):
            name = "/".join(parts[:depth])
            if (root / name).is_symlink() or (root / name).is_file():
                return None if store.blob_entry_at(old_tree, name) else f"the untracked {quote_path(name)}"
        inside = (file for file in (root / path).rglob("*") if file.is_symlink() or not file.is_dir())
        names = (os.fspath(file.relative_to(root)) for file in inside)
        is_all_tracked = all(store.entry_at(old_tree, name) for name in names)
        return None if is_all_tracked else f"an untracked file in {quote_path(path)}"

    def _staged(self) -> dict[str, Entry]:
        rows = (row.partition("\t") for row in self._git.line("ls-files", "-z", "--stage").split("\0") if row)
        return {path: Entry(*about.split()[:2]) for about, _, path in rows}

    def _rewrite(self, tree: str, rewrite: Rewriter) -> None:
        """Each version of a file is rewritten apart, so that the operator's edits stay where they are."""
        store, staged = self._repository.store, self._staged()
        contents = rewrite(lambda path: store.read(staged[path].oid) if path in staged else None)
        blobs = {path: make_object(store.algorithm, "blob", content) for path, content in contents.items()}
        if unknown := [blob for blob in blobs.values() if not store.has(blob.oid)]:
            self._repository.add_objects(unknown)
        on_disk = rewrite(lambda path: self._files.read(path) or store.file_at(tree, path))
        for path, content in on_disk.items():
            self._files.write(path, content)
        rows = index_rows({path: Entry(FILE, blob.oid) for path, blob in blobs.items()})
        self._git.run("update-index", "-z", "--index-info", stdin=rows)
        self._refresh()


def _filter_drivers(location: Location, places: Mapping[str, str]) -> set[str]:
    configs = (location.common_dir / "config", location.git_dir / "config.worktree")
    if not any(re.search(b"(?i)filter|include", path.read_bytes()) for path in configs if path.exists()):
        return set()
    done = Git(location.root, places).attempt("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
    return {name.rpartition(".")[0] for name in decode(done.stdout).split("\0") if name}
