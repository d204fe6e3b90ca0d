"""The repository's objects, seen through a git directory whose config we wrote."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from control_plane.git.door import Git
from control_plane.git.objects import FOLDER, Entry, header_values, parse_tree
from control_plane.text import encode


class ObjectStore:
    """Reads objects, and runs git commands that need only objects: no refs, no working tree."""

    def __init__(self, git_dir: Path, objects: Path, algorithm: str, index: Path | None = None) -> None:
        self.algorithm = algorithm
        self._git_dir = git_dir
        self.objects = objects
        environment = {"GIT_DIR": str(git_dir), "GIT_OBJECT_DIRECTORY": str(objects)}
        self.git = Git(git_dir, environment | ({"GIT_INDEX_FILE": str(index)} if index else {}))
        self.entries = lru_cache(maxsize=512)(self._entries)

    @classmethod
    def create(cls, git_dir: Path, objects: Path, algorithm: str) -> "ObjectStore":
        (git_dir / "refs").mkdir()
        (git_dir / "HEAD").write_text("ref: refs/heads/unused\n")
        (git_dir / "config").write_text(
            "[core]\nrepositoryformatversion = 1\nbare = true\nfsync = none\nlooseCompression = 0\n"
            f"[extensions]\nobjectformat = {algorithm}\n"
        )
        return cls(git_dir, objects, algorithm)

    def read(self, oid: str) -> bytes:
        return self.git.read(oid)

    def tree_of(self, commit: str) -> str:
        return header_values(self.read(commit), "tree")[0]

    def _entries(self, tree: str) -> dict[str, Entry]:
        return parse_tree(self.algorithm, self.read(tree))

    def entry_at(self, tree: str, path: str) -> Entry | None:
        """What `tree` holds at `path`. Links are never followed."""
        entry: Entry | None = Entry(FOLDER, tree)
        for name in path.split("/"):
            entry = self.entries(entry.oid).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def blob_entry_at(self, tree: str, path: str) -> Entry | None:
        entry = self.entry_at(tree, path)
        return entry if entry and entry.mode != FOLDER else None

    def file_at(self, tree: str, path: str) -> bytes | None:
        entry = self.entry_at(tree, path)
        return self.read(entry.oid) if entry and entry.is_regular_file else None

    def changed_paths(self, old_tree: str, new_tree: str) -> list[str]:
        names = self.git.line("diff-tree", "-r", "-z", "--name-only", "--no-renames", old_tree, new_tree)
        return names.split("\0")[:-1]

    def patch_between(self, old_tree: str, new_tree: str) -> bytes:
        return self.git.run("diff-tree", "-p", "--binary", "--no-renames", old_tree, new_tree)

    @contextmanager
    def quarantine(self, pack: bytes | None = None) -> Iterator["ObjectStore"]:
        """A store with an empty index, whose new objects (and `pack`) never reach the repository."""
        with tempfile.TemporaryDirectory(dir=self._git_dir) as folder:
            objects = Path(folder, "objects")
            (objects / "info").mkdir(parents=True)
            (objects / "info/alternates").write_bytes(encode(f"{self.objects}\n"))
            store = ObjectStore(self._git_dir, objects, self.algorithm, Path(folder, "index"))
            try:
                if pack:
                    store.git.run("index-pack", "--stdin", stdin=pack)
                yield store
            finally:
                store.git.close()
