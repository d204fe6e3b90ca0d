"""What follows from comparing runs. Nothing here runs anything."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from control_plane.proving.outcomes import Outcomes, family_of
from control_plane.proving.renames import Renames

FLAKY = "It failed in one run and passed in another of the same tree, so it is flaky."
_NOT_RUN_ON_BASE = "It passes with the change, but did not get to run on the base's code."
_NOT_RUN_AS_BEFORE = "It passed on the base, but its old form did not get to run on the changed code."
_NOT_REACHED = "It passed on the base, and the change's failed run did not reach it."
_OTHER_PARAMETERS = "Its parameters differ between the runs, so its cases cannot be matched."
_FAILS_BESIDE_TESTS = "It fails with the base's test files, though no test does."
_NO_REPORT = "With the base's test files it gave no report, so those tests could not be followed."
_MAYBE_RENAMED = "It is gone, and a new test may be an edited form of it."


class Finding(NamedTuple):
    sure: list[str]
    unsure: dict[str, str]  # With the reason.


NOTHING = Finding([], {})


def confirmed(findings: Sequence[Finding]) -> Finding:
    """What every run of one tree agrees on."""
    first, *repeats = findings
    steady = set(first.sure).intersection(*(each.sure for each in repeats))
    flaky = {name: FLAKY for each in findings for name in each.sure if name not in steady}
    return Finding([name for name in first.sure if name in steady], first.unsure | flaky)


def turning_green(
    launcher: str, change: Outcomes, base: Outcomes, with_new_tests: Outcomes, renamed: Mapping[str, str]
) -> Finding:
    if not change.has_report:
        return Finding([launcher] if (change.verdict, with_new_tests.verdict) == ("PASS", "FAIL") else [], {})
    if not with_new_tests.has_report and with_new_tests.verdict == "PASS":
        return NOTHING
    finding, old = Finding([], {}), {family_of(name) for name in (*base.that("passed"), *renamed.values())}
    # A file that does not load on the base itself is no doing of the change's tests.
    for name, fate in with_new_tests.fates(change.that("passed"), (change, base)).items():
        if fate in ("failed", "skipped"):
            finding.sure.append(name)
        elif fate == "mixed":
            finding.unsure[name] = _OTHER_PARAMETERS
        elif family_of(name) in old:
            continue  # It passed before, and only shares a file or a run with what failed.
        elif fate == "unloaded" and base.has_report:
            finding.sure.append(name)
        else:
            finding.unsure[name] = _NOT_RUN_ON_BASE
    return finding


def breaking(launcher: str, base: Outcomes, with_old_tests: Outcomes) -> Finding:
    turns_red = (base.verdict, with_old_tests.verdict) == ("PASS", "FAIL")
    if not (base.has_report and with_old_tests.has_report):
        goes_silent = base.has_report and not turns_red
        return Finding([launcher] if turns_red else [], {launcher: _NO_REPORT} if goes_silent else {})
    finding = Finding([], {})
    for name, fate in with_old_tests.fates(base.that("passed"), (base,)).items():
        if fate in ("failed", "unloaded"):
            finding.sure.append(name)
        else:
            finding.unsure[name] = _OTHER_PARAMETERS if fate == "mixed" else _NOT_RUN_AS_BEFORE
    if turns_red and not with_old_tests.that("failed"):
        finding.unsure[launcher] = _FAILS_BESIDE_TESTS
    return finding


def dropping(
    base: Outcomes, change: Outcomes, find_renames: Callable[[Collection[str], Collection[str]], Renames]
) -> tuple[Finding, dict[str, str]]:
    """With the tests that were only renamed or moved."""
    passed = base.that("passed")
    finding = Finding([name for name in passed if change.tests.get(name) == "skipped"], {})
    gone = [name for name in passed if name not in change.tests]
    new = [name for name in change.that("passed") if name not in base.tests]
    renames = find_renames(gone, new) if gone and new else Renames({}, set())
    lost_cases: dict[str, bool] = {}
    for name in (name for name in gone if name not in renames.sure):
        family = family_of(name)
        if family not in lost_cases:
            now = change.families.get(family, [])
            lost_cases[family] = len(now) - now.count("skipped") < base.families[family].count("passed")
        if not lost_cases[family]:
            finding.unsure[name] = _OTHER_PARAMETERS
        elif name in renames.possible:
            finding.unsure[name] = _MAYBE_RENAMED
        elif change.verdict == "FAIL":
            finding.unsure[name] = _NOT_REACHED
        else:
            finding.sure.append(name)
    return finding, renames.sure


def notes_on(base: Outcomes, change: Outcomes) -> list[str]:
    notes = {
        "The launcher gives no report, so it counts as one test.": not (base.has_report or change.has_report),
        "The base gave no report, so its tests could not be followed one by one.": change.has_report
        and not base.has_report,
        "The launcher does not pass on the base. Only tests that passed there can be dropped or broken.": (
            base.verdict != "PASS"
        ),
    }
    return [note for note, holds in notes.items() if holds]
