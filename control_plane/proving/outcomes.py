"""What became of each test in one run."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from control_plane.record.format1 import Verdict
from control_plane.record.report import Listing

Outcome = Literal["passed", "failed", "skipped"]
Fate = Outcome | Literal["mixed", "unloaded", "missing"]
"""`mixed`: other cases of that test ran, with different outcomes. `unloaded`: its file failed to load."""

# pytest's and JUnit's parameters, and the number that tells apart two tests of one name.
_PARAMETERS = re.compile(r"\[.*|(?<=\w)\(.*| #\d+\Z", re.DOTALL)
_VOLATILE = re.compile(r"\b(?=[a-fx]*\d)[\da-fx]{4,}\b|\d{4,}")  # Addresses, ports, times and random ids.


def without_parameters(name: str) -> str:
    return _PARAMETERS.sub("", name) or name


def family_of(name: str) -> str:
    """What stays of a test's name when its parameters differ from run to run."""
    return _VOLATILE.sub("#", without_parameters(name))


class Outcomes:
    def __init__(self, verdict: Verdict, listing: Listing | None) -> None:
        self.verdict, self.has_report = verdict, listing is not None
        self.tests: dict[str, Outcome] = {}
        if listing:
            self.tests = {
                **dict.fromkeys(listing.passed, "passed"),
                **dict.fromkeys(listing.skipped, "skipped"),
                **dict.fromkeys(listing.failed, "failed"),
            }

    def that(self, outcome: Outcome) -> list[str]:
        return [name for name, found in self.tests.items() if found == outcome]

    @cached_property
    def families(self) -> dict[str, list[Outcome]]:
        families = defaultdict(list)
        for name, outcome in self.tests.items():
            families[family_of(name)].append(outcome)
        return dict(families)

    def fates(self, names: Iterable[str], knowing: Iterable[Outcomes]) -> dict[str, Fate]:
        """Of those among `names` that did not pass. A failure that none of `knowing` has is a file's."""
        fates: dict[str, Fate] = {}
        kinds: dict[str, Fate] = {}
        for name in names:
            if (fate := self.tests.get(name)) is not None:
                fates[name] = fate
            else:
                family = family_of(name)
                fates[name] = kinds[family] = kinds.get(family) or self._fate_of_family(family)
        if missing := [name for name, fate in fates.items() if fate == "missing"]:
            fates |= dict.fromkeys(self._unloaded(missing, list(knowing)), "unloaded")
        return {name: fate for name, fate in fates.items() if fate != "passed"}

    def _fate_of_family(self, family: str) -> Fate:
        outcomes = set(self.families.get(family, ()))
        return "missing" if not outcomes else "mixed" if len(outcomes) > 1 else outcomes.pop()

    def _unloaded(self, missing: list[str], knowing: list[Outcomes]) -> list[str]:
        """A file that does not load is one failed test. Only some runners name it as its tests' scope."""
        files = {
            name.rpartition("::")[2]
            for name in self.that("failed")
            if not any(family_of(name) in each.families for each in knowing)
        }
        if not files:
            return []
        return [name for name in missing if not files.isdisjoint(_scopes(name))] or missing


def _scopes(name: str) -> list[str]:
    scope = name.partition("::")[0]
    return [scope, *(scope[: dot.start()] for dot in re.finditer(r"\.", scope))]
