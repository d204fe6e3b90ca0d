"""Format 2: a landing that lists every approval and run, a merge, and the note of a gap."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, StringConstraints

from control_plane.record.format1 import (
    RECEIPT,
    STDERR,
    STDOUT,
    Approval,
    BaseLanding,
    Document,
    LauncherRun,
    ObjectId,
    Sha256,
    Signed,
    Tag,
    Verdict,
)

GAP_PREFIX, MERGE_PREFIX = "gap", "merge"
MESSAGE, TESTS, PROOF = "message.txt", "tests.json", "proof.json"
LANDING_TRAILER = "Uni-Landing"


class Counts(Signed):
    passed: int
    failed: int
    skipped: int

    def __str__(self) -> str:
        others = [f"{count:,} {noun}" for noun, count in self if noun != "passed" and count]
        return ", ".join([f"{self.passed:,} passed", *others])


class ReportFacts(Signed):
    """What became of a run's JUnit report. With neither `tests` nor `unreadable`, there was none."""

    owed: bool
    tests: Counts | None
    sha256: Sha256 | None  # Of the list of those tests.
    unreadable: str | None


class ProofCounts(Signed):
    compared: bool  # Whether the runs were compared. Until then, every count of tests is 0.
    finished: bool
    turns_green: int
    dropped: int
    broken: int
    unsure: int
    hunks: int
    unnoticed: int
    not_tried: int


class ProofFacts(ProofCounts):
    sha256: Sha256


class ListedRun(LauncherRun):
    report: ReportFacts
    started_at: AwareDatetime
    verdict: Verdict


class EarlierRun(ListedRun):
    """A run of the same tree that decides nothing."""

    cause: Literal["killed", "overlay", "repeated"]


class LandingV2(BaseLanding):
    """`approval` completed the decision and `run` gave the verdict. The lists hold those before them."""

    format: Literal[2]
    branch: str | None  # None if HEAD was detached.
    message_sha256: Sha256 | None  # Of the title and the description, if the proposer gave any.
    reviewer: str | None  # None for a review that came as a file.
    started_at: AwareDatetime  # Of `run`. A rehearsal's comes before the approval.
    report: ReportFacts  # Of `run`.
    proof: ProofFacts | None  # As it stood at the approval. None where nothing is rehearsed.
    earlier_approvals: list[Approval]
    earlier_runs: list[EarlierRun]

    @property
    def approvals(self) -> list[Approval]:
        return [*self.earlier_approvals, self.approval]

    @property
    def run_started_at(self) -> datetime:
        return self.started_at

    def entry_hashes(self) -> dict[str, str]:
        optional = {
            MESSAGE: self.message_sha256,
            TESTS: self.report.sha256,
            PROOF: self.proof.sha256 if self.proof else None,
        }
        return super().entry_hashes() | _given(optional) | _output_hashes(self.earlier_runs)


def output_names(number: int | None) -> tuple[str, str, str]:
    """The files of an entry that hold a run's stdout, stderr and tests. A landing's own has no number."""
    suffix = "" if number is None else f".{number}"
    return f"{STDOUT}{suffix}", f"{STDERR}{suffix}", f"tests{suffix}.json"


class LostEntry(Signed):
    name: str
    verdict: Verdict | None  # None if only its tag is left.


class Gap(Signed):
    """An operator's word that some entries are lost for good, and that the chain goes on without them."""

    format: Literal[2]
    name: Annotated[str, StringConstraints(pattern=rf"^{GAP_PREFIX}/[0-9-]{{10}}/[0-9a-f]{{8}}$")]
    noted_at: AwareDatetime
    lost: list[LostEntry]
    lost_head: ObjectId | None  # The newest entry that the chain was known to have.
    previous_evidence: ObjectId | None
    receipt_sha256: Sha256

    def entry_parents(self) -> list[str]:
        return [self.previous_evidence] if self.previous_evidence else []

    def entry_hashes(self) -> dict[str, str]:
        return {RECEIPT: self.receipt_sha256}


class MergedChange(Signed):
    tag: Tag
    evidence: ObjectId  # The landing's own entry.
    commit: ObjectId
    tree: ObjectId
    launcher: str
    asked_by: str | None  # The operator who queued it by hand. None if its PASS did.


class MergeRun(ListedRun):
    tree: ObjectId
    launcher: Document
    decides: bool  # Otherwise it came before, on the merged tree or in a landing that did not pass.


class Merge(Signed):
    """A branch moved forward, by one commit for each change and perhaps one for the record's files."""

    format: Literal[2]
    name: Annotated[str, StringConstraints(pattern=rf"^{MERGE_PREFIX}/[0-9-]{{10}}/[0-9a-f]{{12}}$")]
    branch: str | None  # None if HEAD was detached.
    old_tip: ObjectId
    new_tip: ObjectId
    changes: Annotated[list[MergedChange], Field(min_length=1)]
    record_commit: ObjectId | None  # Nothing was tested on it, and it holds only the record's files.
    branch_launcher: str | None
    runs: list[MergeRun]
    forced: bool  # An operator had it go ahead without a PASS.
    merged_at: AwareDatetime
    previous_evidence: ObjectId
    receipt_sha256: Sha256

    def entry_parents(self) -> list[str]:
        return [self.previous_evidence, self.new_tip]

    def entry_hashes(self) -> dict[str, str]:
        return {RECEIPT: self.receipt_sha256, **_output_hashes(self.runs)}


def _output_hashes(runs: Sequence[ListedRun]) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for number, run in enumerate(runs, start=1):
        digests = run.stdout_sha256, run.stderr_sha256, run.report.sha256
        hashes |= _given(dict(zip(output_names(number), digests, strict=True)))
    return hashes


def _given(hashes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: digest for name, digest in hashes.items() if digest}
