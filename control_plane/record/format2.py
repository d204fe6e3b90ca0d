"""Format 2: a landing that lists every approval and run, a merge, and the note of a gap."""

from collections.abc import Sequence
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
MESSAGE = "message.txt"
LANDING_TRAILER = "Uni-Landing"


class ListedRun(LauncherRun):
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
    earlier_approvals: list[Approval]
    earlier_runs: list[EarlierRun]

    @property
    def approvals(self) -> list[Approval]:
        return [*self.earlier_approvals, self.approval]

    @property
    def run_started_at(self) -> datetime:
        return self.started_at

    def entry_hashes(self) -> dict[str, str]:
        message = {MESSAGE: self.message_sha256} if self.message_sha256 else {}
        return super().entry_hashes() | message | _output_hashes(self.earlier_runs)


def output_names(number: int) -> tuple[str, str]:
    """The files of an entry that hold a numbered run's output."""
    return f"{STDOUT}.{number}", f"{STDERR}.{number}"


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


def _output_hashes(runs: Sequence[LauncherRun]) -> dict[str, str]:
    return {
        name: digest
        for number, run in enumerate(runs, start=1)
        for name, digest in zip(output_names(number), (run.stdout_sha256, run.stderr_sha256), strict=True)
    }
