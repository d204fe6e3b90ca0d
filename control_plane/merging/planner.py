"""Which trees to test, and how far the branch may move. Prefix N is the tip with the first N changes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

Status = Literal["untested", "running", "passed", "failed"]


class Plan(NamedTuple):
    advance: int = 0  # Move the branch to this prefix.
    reject: bool = False  # The first change fails on the tip.
    test: tuple[int, ...] = ()  # The prefixes to have under test. A run of any other is of no more use.


def plan(prefixes: Sequence[Status], sandboxes: int) -> Plan:
    """`prefixes[0]` is the status of prefix 1. After an advance or a rejection, ask again."""
    statuses = dict(enumerate(prefixes, start=1))
    if passed := [number for number, status in statuses.items() if status == "passed"]:
        return Plan(advance=max(passed))
    first_failure = min((number for number, status in statuses.items() if status == "failed"), default=None)
    if first_failure == 1:
        return Plan(reject=True)
    last = len(prefixes) if first_failure is None else first_failure - 1
    chosen = [number for number in range(1, last + 1) if statuses[number] == "running"]
    if first_failure is None and last and last not in chosen and len(chosen) < sandboxes:
        chosen.append(last)
    # Spare sandboxes split the widest stretch in which a failure lies, or might.
    while (spare := min(sandboxes, last) - len(chosen)) > 0:
        marks = [0, *sorted(chosen), last + 1]
        low, high = max(pairwise(marks), key=lambda pair: pair[1] - pair[0])
        parts = spare + 1 if len(marks) == 2 else 2
        chosen.append(low + max(1, (high - low) // parts))
    return Plan(test=tuple(chosen))
