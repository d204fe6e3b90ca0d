"""Objects that are held in memory, on top of the repository's."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

from control_plane.git.objects import Entry, GitObject, parse_tree
from control_plane.git.pack_format import make_pack
from control_plane.git.reader import TreeReader
from control_plane.git.store import ObjectStore


class Workbench(TreeReader):
    def __init__(self, store: ObjectStore, objects: Iterable[GitObject] = ()) -> None:
        self.store, self.algorithm = store, store.algorithm
        self._held = {each.oid: each for each in objects}
        self._listings: dict[str, dict[str, Entry]] = {}

    def add(self, objects: Iterable[GitObject]) -> None:
        self._held.update((each.oid, each) for each in objects)

    def held(self) -> list[GitObject]:
        return list(self._held.values())

    def read(self, oid: str) -> bytes:
        return self._held[oid].data if oid in self._held else self.store.read(oid)

    def entries(self, tree: str) -> Mapping[str, Entry]:
        if tree not in self._held:
            return self.store.entries(tree)
        if tree not in self._listings:
            self._listings[tree] = parse_tree(self.algorithm, self._held[tree].data)
        return self._listings[tree]

    def for_git(self, more: Iterable[GitObject] = ()) -> AbstractContextManager[ObjectStore]:
        """A quarantine in which git's own commands see these objects too."""
        objects = [*self._held.values(), *more]
        return self.store.quarantine(make_pack(self.algorithm, objects) if objects else None)
