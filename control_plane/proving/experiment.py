"""A proof, step by step: first the comparisons, then each hunk undone."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from control_plane.config.proof import ProofConfig
from control_plane.git.splice import PathConflict
from control_plane.proving import comparison
from control_plane.proving.comparison import Finding
from control_plane.proving.hunks import Hunk
from control_plane.proving.outcomes import Outcomes
from control_plane.proving.trial_runs import TrialRuns
from control_plane.proving.variants import Variant, Variants
from control_plane.record.proof import Doubt, Proof, Role

_MOST_HUNKS = 500
_FEW_FAILURES = 3  # So few may be chance.
_TIMES_THE_USUAL = 5
_HANGS = "The {} ran far longer than the change and the base, and was stopped."
_NOT_MIXABLE = "The {} cannot be made: one name would be both a file and a folder."
_NOT_GREEN = "No hunk was undone, since the change does not pass."
_OUT_OF_TIME = "Some hunks were not tried within `proof.budget_seconds`, or ran far longer when undone."


@dataclass
class Experiment:
    config: ProofConfig
    launcher: str
    variants: Variants
    runs: TrialRuns

    def compare(self) -> Proof:
        """With every hunk as not tried."""
        variants, launcher = self.variants, self.launcher
        places = [hunk.place for hunk in variants.hunks()]
        proof = Proof(state="running", hunks=len(places), not_tried=places)
        change = self.runs.outcomes(variants.change, "change")
        base = self.runs.outcomes(variants.base, "base")
        dropped, renamed = comparison.dropping(base, change, variants.renames)
        broken = self._confirmed(
            variants.change_with_old_tests,
            "change with the base's tests",
            lambda run: comparison.breaking(launcher, base, run),
        )
        green = comparison.NOTHING
        if change.verdict == "PASS" or change.that("passed"):
            green = self._confirmed(
                variants.base_with_new_tests,
                "base with the change's tests",
                lambda run: comparison.turning_green(launcher, change, base, run, renamed),
            )
        flagged = {*dropped.sure, *broken.sure}
        doubts = green.unsure | broken.unsure | dropped.unsure
        return self._updated(
            proof,
            compared=True,
            turns_green=green.sure,
            dropped=dropped.sure,
            broken=broken.sure,
            renamed=renamed,
            unsure=[Doubt(test=test, why=why) for test, why in doubts.items() if test not in flagged],
            notes=comparison.notes_on(base, change),
        )

    def undo_hunks(self, proof: Proof, has_room: Callable[[], bool]) -> Iterator[Proof]:
        """The proof after each hunk, and last when it is done."""
        if proof.hunks and self.runs.rehearsal.verdict != "PASS":
            yield self._updated(proof, state="done", notes=[*proof.notes, _NOT_GREEN])
            return
        change, deadline = self.runs.outcomes(self.variants.change, "change"), self.config.budget_seconds
        deadline += self.runs.seconds
        for hunk in self.variants.hunks()[:_MOST_HUNKS] if proof.hunks else []:
            deadline = deadline if has_room() else 0
            if proof.hunks > 1 and self.runs.seconds >= deadline:  # A sole hunk's tree may have had its run.
                break
            with suppress(TimeoutError, PathConflict):
                is_noticed = self._is_noticed(hunk, change, proof, deadline)
                proof = self._updated(
                    proof,
                    not_tried=[place for place in proof.not_tried if place != hunk.place],
                    unnoticed=proof.unnoticed if is_noticed else [*proof.unnoticed, hunk.place],
                )
                yield proof
        yield self._updated(proof, state="done", notes=proof.notes + [_OUT_OF_TIME] * bool(proof.not_tried))

    def _confirmed(
        self, mix: Callable[[], Variant], role: Role, find: Callable[[Outcomes], Finding]
    ) -> Finding:
        """Run the tree until what is found has stood `repeats` more runs. A flaky test resets the count."""
        try:
            variant = mix()
        except PathConflict:
            return Finding([], {self.launcher: _NOT_MIXABLE.format(role)})

        def found_in(repeat: int) -> Finding:
            try:
                return find(self.runs.outcomes(variant, role, repeat, self._patience()))
            except TimeoutError:
                return Finding([], {self.launcher: _HANGS.format(role)})

        findings, stood = [found_in(0)], 0
        repeats = 0 if variant.tree == self.variants.change.tree else self.config.repeats
        while (
            (sure := comparison.confirmed(findings).sure) and stood < repeats and len(findings) <= 3 * repeats
        ):
            findings.append(found_in(len(findings)))
            stood = stood + 1 if comparison.confirmed(findings).sure == sure else 0
        return comparison.confirmed(findings)

    def _is_noticed(self, hunk: Hunk, change: Outcomes, proof: Proof, deadline: float) -> bool:
        """Raises TimeoutError if there is no time to tell."""
        variant, usual = self.variants.without(hunk), self.runs.rehearsal.seconds
        for repeat in range(2 if self.config.repeats else 1):
            left = deadline - self.runs.seconds
            if left <= usual and repeat >= len(self.runs.known(variant)):
                raise TimeoutError
            run = self.runs.outcomes(variant, "hunk undone", repeat, min(left, self._patience()))
            if run.verdict == "PASS":  # With fewer tests, the hunk held one.
                return len(run.that("passed")) < len(change.that("passed"))
            failed = run.that("failed") or [self.launcher]
            if len(failed) > _FEW_FAILURES or not set(failed).isdisjoint(proof.turns_green):
                break
        return True

    def _patience(self) -> float:
        """Or the test of a fix for an endless loop would hold a sandbox until the launcher's own limit."""
        runs = [self.runs.rehearsal, *self.runs.known(self.variants.base)]
        return max(self.config.least_patience_seconds, _TIMES_THE_USUAL * max(run.seconds for run in runs))

    def _updated(self, proof: Proof, **changes: object) -> Proof:
        return proof.model_copy(update={**changes, "runs": list(self.runs.listed.values())})
