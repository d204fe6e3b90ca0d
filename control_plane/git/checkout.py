"""Moving the operator's branch, index and files to a new commit, without running their filters."""

import os
from collections.abc import Callable, Mapping

from control_plane.errors import GateError
from control_plane.git.door import Git
from control_plane.git.objects import Entry, index_rows
from control_plane.git.repository import Repository
from control_plane.git.store import ObjectStore
from control_plane.text import decode, one_line, quote_path

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_CLEAR_THE_WAY = "Commit or stash your own changes to those files, then try again. Nothing was changed."


class Checkout:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        names = decode(
            repository.git.attempt("config", "-z", "--name-only", "--get-regexp", r"^filter\.").stdout
        )
        settings = {"submodule.recurse": "false"}
        for driver in {name.rpartition(".")[0] for name in names.split("\0") if name}:
            settings |= {f"{driver}.{key}": "" for key in ("clean", "smudge", "process")}
            settings[f"{driver}.required"] = "false"
        places = {"GIT_DIR": str(repository.git_dir), "GIT_WORK_TREE": str(repository.root)}
        self._git = Git(repository.root, places, settings)

    def require_clear_way(self, store: ObjectStore, old_tree: str, new_tree: str) -> None:
        """Fail unless `switch` would lose nothing. `store` holds the new tree."""
        repository = self._repository
        if busy := [name for name in _UNDER_WAY if (repository.git_dir / name).exists()]:
            raise GateError(
                f"A merge, rebase or the like is under way ({busy[0]}).", "Finish or abort it first."
            )
        for path in store.changed_paths(old_tree, new_tree):
            if blocker := self._untracked_in_the_way(old_tree, path):
                raise GateError(f"The untracked {quote_path(blocker)} is in the way.", _CLEAR_THE_WAY)
        self._git.attempt("update-index", "-q", "--ignore-submodules", "--refresh")
        trial = self._git.attempt(
            "read-tree",
            "-n",
            "-m",
            "-u",
            old_tree,
            new_tree,
            env={"GIT_OBJECT_DIRECTORY": str(store.objects)},
        )
        if trial.status:
            raise GateError(
                f"Your own changes are in the way: {one_line(trial.stderr.strip())}", _CLEAR_THE_WAY
            )

    def _untracked_in_the_way(self, tree: str, path: str) -> str | None:
        """Git would overwrite an ignored file without a word."""
        root, store, parts = self._repository.root, self._repository.store, path.split("/")
        for depth in range(1, len(parts) + 1):
            name = "/".join(parts[:depth])
            if (root / name).is_symlink() or (root / name).is_file():
                return None if store.entry_at(tree, name) else name
        inside = (file for file in (root / path).rglob("*") if file.is_symlink() or not file.is_dir())
        names = (os.fspath(file.relative_to(root)) for file in inside)
        return next((name for name in names if not store.entry_at(tree, name)), None)

    def staged_reader(self) -> Callable[[str], bytes | None]:
        """Reads files as the index has them now."""
        rows = (row.partition("\t") for row in self._git.line("ls-files", "-z", "--stage").split("\0") if row)
        oids = {path: entry.split()[1] for entry, _, path in rows}
        return lambda path: self._repository.store.read(oids[path]) if path in oids else None

    def switch(self, old_tree: str, new_tree: str) -> None:
        self._git.run("read-tree", "-m", "-u", old_tree, new_tree)

    def stage(self, entries: Mapping[str, Entry]) -> None:
        self._git.run("update-index", "-z", "--index-info", stdin=index_rows(entries))
        self._git.attempt("update-index", "-q", "--ignore-submodules", "--refresh")
