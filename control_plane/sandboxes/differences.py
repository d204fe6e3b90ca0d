"""What a sandbox must learn and forget to get from one tree to another."""

import resource
import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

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
        self._store = store
        self._remembered = lru_cache(maxsize=8)(self._between)
        self.bytes_on_disk = lru_cache(maxsize=8)(self._bytes_on_disk)
        self._turn = threading.Lock()  # When HEAD moves, every spare asks the same thing at once.

    def knows(self, tree: str) -> bool:
        """False once history has been rewritten and pruned."""
        return self._store.has(tree)

    def between(self, old: str | None, new: str) -> Difference:
        if old == new:
            return Difference(b"", [])
        with self._turn:
            return self._remembered(old, new)

    def _between(self, old: str | None, new: str) -> Difference:
        if old is None:
            return Difference(self._store.list_objects(new), [])
        # Sending an object twice does no harm, so only what to forget takes a walk of the whole tree.
        changed = self._store.ids_between(old, new)
        return Difference(
            "".join(f"{oid}\n" for oid in changed).encode(),
            self._store.list_objects(old, f"^{new}").decode().split(),
        )

    def _bytes_on_disk(self, tree: str) -> int:
        """A tmpfs gives each file whole pages."""
        return sum(-(-size // _PAGE_BYTES) for size in self._store.file_sizes(tree)) * _PAGE_BYTES

    def pack(self, difference: Difference) -> Iterator[bytes]:
        if difference.new:
            yield from self._store.quick_pack(difference.new)
