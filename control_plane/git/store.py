"""The repository's objects, seen through a git directory whose config we wrote."""

import io
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path
from typing import cast

from control_plane.git.door import Git, MissingObject
from control_plane.git.objects import (
    SUBMODULE,
    Entry,
    GitObject,
    Kind,
    header_values,
    make_tree,
    parse_tree,
)
from control_plane.git.reader import TreeReader
from control_plane.text import encode

_RENAMES = ("-M", "-l1000")  # As `git diff` has it by default.
_MANY = 50  # So many objects come quicker from one git than from a round trip each.
_BATCH = 2000
_SMALL_BYTES, _MOST_RECENT = 8192, 128


class ObjectStore(TreeReader):
    """Reads objects, and runs git commands that need only objects: no refs, no working tree."""

    def __init__(
        self, git_dir: Path, objects: Path, algorithm: str, index_folder: Path | None = None
    ) -> None:
        self.algorithm = algorithm
        self.git_dir = git_dir
        self.objects = objects
        self.empty_tree = make_tree(algorithm, {}).oid
        self._places = {"GIT_DIR": str(git_dir), "GIT_OBJECT_DIRECTORY": str(objects)}
        self.index = (index_folder or git_dir) / "index"
        self.git = Git(git_dir, self._places | {"GIT_INDEX_FILE": str(self.index)})
        self._recent: dict[str, bytes] = {}
        self._listed = lru_cache(maxsize=256)(lambda tree: parse_tree(algorithm, self.read(tree)))

    @classmethod
    def create(cls, git_dir: Path, objects: Path, algorithm: str) -> ObjectStore:
        (git_dir / "refs").mkdir()
        (git_dir / "HEAD").write_text("ref: refs/heads/unused\n")
        (git_dir / "config").write_text(
            "[core]\nrepositoryformatversion = 1\nbare = true\nfsync = none\nlooseCompression = 0\n"
            f"[extensions]\nobjectformat = {algorithm}\n"
        )
        return cls(git_dir, objects, algorithm)

    def read(self, oid: str) -> bytes:
        if (content := self._recent.get(oid)) is None:
            content = self.git.read(oid)
            if len(content) <= _SMALL_BYTES:
                if len(self._recent) >= _MOST_RECENT:
                    self._recent.clear()
                self._recent[oid] = content
        return content

    def git_with(self, settings: Mapping[str, str]) -> Git:
        return Git(self.git_dir, self._places, settings)

    def git_in(self, folder: Path) -> Git:
        """With `folder` as its working tree."""
        return Git(folder, self._places | {"GIT_WORK_TREE": str(folder)})

    def has(self, oid: str) -> bool:
        return self.git.header(oid) is not None

    def kind_of(self, oid: str) -> str | None:
        header = self.git.header(oid)
        return header[1] if header else None

    def take_pack(self, pack: bytes) -> dict[str, str]:
        """Check and store a stranger's pack, in a quarantine. Gives the kind of each object in it."""
        name = self.git.line("index-pack", "--stdin", "--fsck-objects", stdin=pack).split()[1]
        index = (self.objects / f"pack/pack-{name}.idx").read_bytes()
        ids = [row.split()[1] for row in self.git.line("show-index", stdin=index).split("\n") if row]
        return dict(
            map(
                str.split,
                self.git.run("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=_lines(ids))
                .decode()
                .splitlines(),
            )
        )

    def has_on_disk(self, oid: str) -> bool:
        """Slower than `has`, whose git stays running and can still see packs that were deleted."""
        return self.git.attempt("cat-file", "-e", oid).status == 0

    def size_of(self, oid: str) -> int:
        header = self.git.header(oid)
        if header is None:
            raise MissingObject(oid)
        return header[2]

    def sizes_of(self, oids: Collection[str]) -> dict[str, int]:
        sizes = self.sizes_of_those_present(oids)
        if missing := next((oid for oid in oids if oid not in sizes), None):
            raise MissingObject(missing)
        return sizes

    def sizes_of_those_present(self, oids: Collection[str]) -> dict[str, int]:
        if len(oids) <= _MANY:
            return {oid: header[2] for oid in oids if (header := self.git.header(oid))}
        rows = self.git.line("cat-file", "--batch-check", "--buffer", stdin=_lines(oids)).split("\n")
        return {oid: int(rest[1]) for oid, *rest in map(str.split, rows) if rest[1:]}

    def first_parents(self, commit: str) -> Iterator[tuple[str, bytes]]:
        """That commit and each first parent in turn, with its data. A long line is read in batches."""
        read: Callable[[str], bytes] = self.read
        for steps in count():
            if steps % _BATCH == _MANY:
                # Where git stops early, as in a shallow clone, the rest is read singly.
                listed = self.git.attempt("rev-list", "--first-parent", f"--max-count={_BATCH}", commit)
                read = self.reader_of(listed.stdout.decode().split())
            yield commit, (data := read(commit))
            if not (parents := header_values(data, "parent")):
                return
            commit = parents[0]

    def reader_of(self, oids: Collection[str]) -> Callable[[str], bytes]:
        """`read`, for a caller who is about to ask for all of these."""
        if len(oids) <= _MANY:
            return self.read
        known = {each.oid: each.data for each in self.read_objects(oids)}
        return lambda oid: known[oid] if oid in known else self.read(oid)

    def read_objects(self, oids: Collection[str]) -> list[GitObject]:
        output, objects = io.BytesIO(self.git.run("cat-file", "--batch", "--buffer", stdin=_lines(oids))), []
        while header := output.readline().decode().split():
            if header[1] == "missing":
                raise MissingObject(header[0])
            objects.append(GitObject(header[0], cast(Kind, header[1]), output.read(int(header[2]))))
            output.read(1)
        return objects

    def ids_between(self, old_tree: str, new_tree: str) -> set[str]:
        """The new tree, and each blob and tree in it at a path that changed."""
        rows = self.git.line("diff-tree", "-r", "-t", "--no-renames", old_tree, new_tree).split("\n")
        changes = (row.split(" ") for row in rows if row)
        return {new_tree, *(change[3] for change in changes if change[1] not in ("000000", SUBMODULE))}

    def objects_between(self, old_tree: str, new_tree: str) -> list[GitObject]:
        return self.read_objects(self.ids_between(old_tree, new_tree))

    def list_objects(self, *trees: str) -> bytes:
        """One id a line. What a tree marked with `^` holds is left out."""
        return self.git.run("rev-list", "--objects", "--no-object-names", *trees)

    def quick_pack(self, listed: bytes) -> Iterator[bytes]:
        quickly = ("--window=0", "--compression=0", "--delta-base-offset")
        return self.git.stream("pack-objects", "-q", "--stdout", *quickly, stdin=listed)

    def file_sizes(self, tree: str) -> list[int]:
        rows = self.git.run("ls-tree", "-r", "-l", "-z", tree).split(b"\0")[:-1]
        return [int(size) for row in rows if (size := row.split(maxsplit=4)[3]).isdigit()]

    def count_missing(self, tree: str) -> int:
        listed = self.git.run("rev-list", "--objects", "--quiet", "--missing=print", tree)
        return listed.count(b"?")

    def tree_of(self, commit: str) -> str:
        return header_values(self.read(commit), "tree")[0]

    def entries(self, tree: str) -> dict[str, Entry]:
        return self._listed(tree)

    def changes(self, old_tree: str, new_tree: str) -> dict[str, Entry | None]:
        """Each file that differs, with what the new tree has there."""
        fields = self.git.line("diff-tree", "-r", "-z", "--no-renames", old_tree, new_tree).split("\0")
        rows = ((summary.split(" "), path) for summary, path in zip(fields[0::2], fields[1::2], strict=False))
        return {path: Entry(row[1], row[3]) if int(row[1]) else None for row, path in rows}

    def changed_paths(self, old_tree: str, new_tree: str) -> list[str]:
        return list(self.changes(old_tree, new_tree))

    def diff_to_read(self, old_tree: str, new_tree: str) -> bytes:
        options = ("-p", *_RENAMES, "--no-ext-diff", "--no-textconv")
        return self.git.run("diff-tree", *options, old_tree, new_tree)

    def renames(self, old_tree: str, new_tree: str) -> dict[str, str]:
        options = ("-r", "-z", *_RENAMES, "--name-status", "--diff-filter=R")
        fields = self.git.line("diff-tree", *options, old_tree, new_tree).split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def patch_between(self, old_tree: str, new_tree: str) -> bytes:
        return self.git.run("diff-tree", "-p", "--binary", "--no-renames", old_tree, new_tree)

    @contextmanager
    def quarantine(self, pack: bytes | None = None) -> Iterator[ObjectStore]:
        """A store with an empty index, whose new objects (and `pack`) never reach the repository."""
        with tempfile.TemporaryDirectory(dir=self.git_dir) as folder:
            store = self._quarantine_in(Path(folder))
            with closing(store.git):
                if pack:
                    store.git.run("index-pack", "--stdin", stdin=pack)
                yield store

    @cached_property
    def lasting_quarantine(self) -> ObjectStore:
        """For one thread that tries thousands of patches, and reads no object from it."""
        return self._quarantine_in(Path(tempfile.mkdtemp(dir=self.git_dir)))

    def _quarantine_in(self, folder: Path) -> ObjectStore:
        objects = folder / "objects"
        (objects / "info").mkdir(parents=True)
        (objects / "info/alternates").write_bytes(encode(f"{self.objects}\n"))
        return ObjectStore(self.git_dir, objects, self.algorithm, folder)


def _lines(oids: Collection[str]) -> bytes:
    return "".join(f"{oid}\n" for oid in oids).encode()
