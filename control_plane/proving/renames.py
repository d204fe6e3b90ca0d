"""Telling a test that was renamed or moved from one that was dropped, in any language.

A test's body is what follows its name in the source, down to the end of the lines indented under it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from control_plane.proving.outcomes import without_parameters

_MOST_NAMES, _MOST_MENTIONS, _LONGEST_BODY = 300, 20, 20_000
_ALIKE = 0.6  # The share of their words that two bodies have in common.
_SHORTEST_BODY = 3  # In words. Less is a mention of the name, and no definition.


class Renames(NamedTuple):
    sure: dict[str, str]  # Old name to new.
    possible: set[str]  # Old names.


class _Name(NamedTuple):
    own: str  # As the source spells it.
    parameters: str

    @classmethod
    def of(cls, name: str) -> _Name:
        bare = without_parameters(name)
        return cls(bare.rpartition("::")[2], name[len(bare) :])


def find_renames(gone: Collection[str], new: Collection[str], old_source: str, new_source: str) -> Renames:
    """The sources are the changed test files, joined. Each new test stands for one old test at most."""
    free: dict[_Name, list[str]] = defaultdict(list)
    for name in new:
        free[_Name.of(name)].append(name)
    sure = {name: same.pop() for name in gone if (same := free.get(_Name.of(name)))}
    left = {name: _Name.of(name) for name in gone if name not in sure}
    old_names, new_names = {each.own for each in left.values()}, {each.own for each in free if free[each]}
    if max(len(old_names), len(new_names)) > _MOST_NAMES:
        return Renames(sure, set(left) if len(new_names) >= len(old_names) else set())
    old_bodies = {own: set(_bodies(own, old_source)) for own in old_names}
    new_bodies = {own: set(_bodies(own, new_source)) for own in sorted(new_names)}
    twins = {own: [each for each in new_bodies if new_bodies[each] & old_bodies[own]] for own in old_names}
    for name, (own, parameters) in left.items():
        if same := next(filter(None, (free.get(_Name(twin, parameters)) for twin in twins[own])), None):
            sure[name] = same.pop()
    unclaimed = [_words(new_bodies[own]) for own in {each.own for each in free if free[each]}]
    alike = {
        own for own in old_names if any(_are_alike(_words(old_bodies[own]), words) for words in unclaimed)
    }
    return Renames(sure, {name for name, (own, _) in left.items() if name not in sure and own in alike})


def _bodies(own: str, source: str) -> Iterator[str]:
    mentions = re.finditer(rf"{re.escape(own)}(?!\w)", source) if own else ()
    for mention in islice(mentions, _MOST_MENTIONS):
        start = source.rfind("\n", max(0, mention.start() - _LONGEST_BODY), mention.start()) + 1
        depth = _indent(source[start : mention.end()])
        rest, *lines = source[mention.end() : mention.end() + _LONGEST_BODY].split("\n")
        # A closing bracket at its own depth may end a long list of arguments.
        under = takewhile(lambda line: _indent(line) > depth or line.strip()[:1] in ")", lines)  # noqa: B023
        body = " ".join(" ".join([rest, *under]).split())
        if len(re.findall(r"\w+", body)) >= _SHORTEST_BODY:
            yield body


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _words(bodies: set[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(bodies)))


def _are_alike(first: set[str], second: set[str]) -> bool:
    """Two names that the source does not spell, such as generated ones, may well be one test."""
    return len(first & second) >= _ALIKE * len(first | second)
