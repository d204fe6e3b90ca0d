"""The trees that a proof is made from: mixtures of a change and its base."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from control_plane.diffs.names import fold, matcher
from control_plane.diffs.suite_paths import belongs_to_suite
from control_plane.git.objects import Entry, GitObject
from control_plane.git.splice import splice
from control_plane.git.workbench import Workbench
from control_plane.proving.hunks import Hunk, hunks_of_code, undone
from control_plane.proving.renames import Renames, find_renames

_MOST_SOURCE_BYTES = 4 << 20


class Variant(NamedTuple):
    tree: str
    objects: Sequence[GitObject] = ()  # Those that the repository lacks.


class Variants:
    """A mixture raises `PathConflict` if one name would be both a file and a folder in it."""

    def __init__(self, bench: Workbench, base_tree: str, tree: str, test_globs: Sequence[str]) -> None:
        self._bench, self._is_configured = bench, matcher(test_globs)
        self.base, self.change = Variant(base_tree), Variant(tree, bench.held())

    def base_with_new_tests(self) -> Variant:
        return self._with(self.base, {path: new for path, _, new in self._changed_tests}, self._bench)

    def change_with_old_tests(self) -> Variant:
        return self._with(self.change, {path: old for path, old, _ in self._changed_tests}, self._bench)

    def hunks(self) -> list[Hunk]:
        return hunks_of_code(self._bench, self.base.tree, self.change.tree, self._is_test)

    def without(self, hunk: Hunk) -> Variant:
        bench = Workbench(self._bench.store, self.change.objects)
        return self._with(self.change, undone(bench, self.base.tree, self.change.tree, hunk), bench)

    def renames(self, gone: Collection[str], new: Collection[str]) -> Renames:
        olds, news = ([each[side] for each in self._changed_tests] for side in (1, 2))
        return find_renames(gone, new, self._joined(olds), self._joined(news))

    @cached_property
    def _changed_tests(self) -> list[tuple[str, Entry | None, Entry | None]]:
        differences = self._bench.differences(self.base.tree, self.change.tree)
        return [each for each in differences if self._is_test(each[0])]

    def _is_test(self, path: str) -> bool:
        return belongs_to_suite(path) or bool(self._is_configured(fold(path)))

    def _with(self, start: Variant, changes: Mapping[str, Entry | None], bench: Workbench) -> Variant:
        spliced = splice(bench.algorithm, bench.entries, start.tree, changes)
        return Variant(spliced.tree, [*bench.held(), *spliced.objects])

    def _joined(self, entries: Sequence[object]) -> str:
        joined = bytearray()
        for entry in entries:
            if isinstance(entry, Entry) and entry.is_regular_file and len(joined) < _MOST_SOURCE_BYTES:
                joined += self._bench.read(entry.oid)[:_MOST_SOURCE_BYTES] + b"\n"
        return joined.decode(errors="replace")
