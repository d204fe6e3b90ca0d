"""What a sandbox must learn and forget to get from one tree to another."""

import resource
import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from control_plane.git.objects import SUBMODULE
from control_plane.git.store import ObjectStore

_PAGE_BYTES = resource.getpagesize()


class Difference(NamedTuple):
    new: bytes  # One object id a line.
    forget: list[str]

    @property
    def objects(self) -> int:
        return self.new.count(b"\n") + len(self.forget)


class Differences:
    def __init__(self, store: ObjectStore) -> None:
        self.algorithm = store.algorithm
        self._git = store.git
        self._remembered = lru_cache(maxsize=8)(self._between)
        self.bytes_on_disk = lru_cache(maxsize=8)(self._bytes_on_disk)
        self._turn = threading.Lock()  # When HEAD moves, every spare asks the same thing at once.

    def between(self, old: str | None, new: str) -> Difference:
        if old == new:
            return Difference(b"", [])
        with self._turn:
            return self._remembered(old, new)

    def _between(self, old: str | None, new: str) -> Difference:
        if old is None:
            return Difference(self._objects(new), [])
        # Sending an object twice does no harm, so only what to forget takes a walk of the whole tree.
        rows = (row.split(" ") for row in self._git.line("diff-tree", "-r", "-t", old, new).split("\n"))
        changed = {new, *(row[3] for row in rows if row[1] not in ("000000", SUBMODULE))}
        return Difference(
            "".join(f"{oid}\n" for oid in changed).encode(), self._objects(old, f"^{new}").decode().split()
        )

    def _bytes_on_disk(self, tree: str) -> int:
        """A tmpfs gives each file whole pages."""
        sizes = (
            row.split(maxsplit=4)[3]
            for row in self._git.run("ls-tree", "-r", "-l", "-z", tree).split(b"\0")[:-1]
        )
        return sum(-(-int(size) // _PAGE_BYTES) for size in sizes if size.isdigit()) * _PAGE_BYTES

    def _objects(self, *trees: str) -> bytes:
        return self._git.run("rev-list", "--objects", "--no-object-names", *trees)

    def pack(self, difference: Difference) -> Iterator[bytes]:
        if difference.new:
            quickly = ("--window=0", "--compression=0", "--delta-base-offset")
            yield from self._git.stream("pack-objects", "-q", "--stdout", *quickly, stdin=difference.new)
