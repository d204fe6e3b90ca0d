"""What `verify` says about each entry, and about them all."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from control_plane.cli.terminal import say, say_marked
from control_plane.record.branch import BranchReport
from control_plane.record.case import Case
from control_plane.record.format2 import Gap, Merge
from control_plane.record.steps import StepResult, walk_steps
from control_plane.text import counted


class Report(NamedTuple):
    tag: str | None
    steps: list[StepResult]
    kind: Literal["landing", "merge", "gap"] = "landing"
    verdict: str | None = None
    lost: tuple[str, ...] = ()
    merge: Merge | None = None  # Once it has verified.

    @classmethod
    def of(cls, case: Case, on_step: Callable[[StepResult], None] = lambda _: None) -> Report:
        report = cls(case.name, [])
        for step in walk_steps(case):
            report.steps.append(step)
            on_step(step)
        if not report.ok:
            return report
        if isinstance(facts := case.facts, Gap):
            return cls(facts.name, report.steps, "gap", lost=tuple(each.name for each in facts.lost))
        if isinstance(facts, Merge):
            return cls(facts.name, report.steps, "merge", merge=facts)
        return cls(facts.name, report.steps, verdict=facts.verdict)

    def print_briefly(self) -> None:
        say_marked("", self.steps[-1].status, f"{self.tag}  {self.verdict or ''}")
        for step in () if self.ok else self.steps:
            print_step(step)

    @property
    def failed_step(self) -> str | None:
        return self.steps[-1].step if self.steps[-1].status == "failed" else None

    @property
    def ok(self) -> bool:
        return self.failed_step is None

    def as_json(self) -> dict[str, Any]:
        steps = [step._asdict() for step in self.steps]
        about = {"tag": self.tag, "kind": self.kind, "verdict": self.verdict, "lost": self.lost}
        return about | {"ok": self.ok, "failed_step": self.failed_step, "steps": steps}


def print_step(step: StepResult) -> None:
    say_marked(f"{step.number:>3}. {step.step:<17}", step.status, step.detail)


def conclude(reports: list[Report], unattested: list[str]) -> None:
    failures = [
        f"{each.tag} verifies, but its run could not be reproduced here."
        if each.failed_step == "replay"
        else f"{each.tag or 'The attestation'} fails at the step: {each.failed_step}."
        for each in reports
        if not each.ok
    ]
    failures += [
        f"{tag} is unattested: a tag, receipt or row claims it, but the chain does not hold it."
        for tag in unattested
    ]
    for failure in failures:
        say(failure, "bold red")
    if failures:
        return
    landings, first = sum(each.kind == "landing" for each in reports), reports[0]
    merges = sum(each.kind == "merge" for each in reports)
    verified = counted(landings, "landing") + (f" and {counted(merges, 'merge')}" if merges else "")
    if lost := [name for each in reports for name in each.lost]:
        say(
            f"Verified {verified}. The gate has signed that it lost these: {', '.join(lost)}.",
            "bold yellow",
        )
    elif len(reports) > 1 or first.merge:
        say(f"Verified {verified}, in an unbroken chain.", "bold green")
    elif undone := [step.step for step in first.steps if step.status == "not done"]:
        say(f"The signed verdict is {first.verdict}. Could not check: {', '.join(undone)}.", "bold yellow")
    else:
        say(f"Verified {first.tag}, whose verdict is {first.verdict}.", "bold green")


def conclude_branch(report: BranchReport) -> None:
    for name in report.absent_merges:
        say(
            f"The signed {name} is not on {report.branch}. Fetch the branch, or ask why it was moved back.",
            "yellow",
        )
    for each in report.forced:
        say(f"{each.commit[:12]} was merged by force, without a PASS: {each.subject}", "bold yellow")
    for each in report.outside:
        say(f"{each.commit} did not come through the gate: {each.subject} ({each.author})", "bold red")
    if not report.outside:
        span = f"{counted(report.checked, 'commit')} since {report.since[:12]}"
        say(f"All of {report.branch} came through the gate: {span}.", "bold green")


def branch_as_json(report: BranchReport) -> dict[str, Any]:
    return report._asdict() | {
        name: [each._asdict() for each in getattr(report, name)] for name in ("outside", "forced")
    }
