"""Format 2: a landing that names its branch and lists every approval and run, and the note of a gap."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, StringConstraints

from control_plane.record.format1 import (
    RECEIPT,
    STDERR,
    STDOUT,
    Approval,
    BaseLanding,
    LauncherRun,
    ObjectId,
    Sha256,
    Signed,
    Verdict,
)

GAP_PREFIX = "gap"


class EarlierRun(LauncherRun):
    """A run of the same tree that decides nothing."""

    cause: Literal["killed", "overlay"]


class LandingV2(BaseLanding):
    """`approval` completed the decision and `run` gave the verdict. The lists hold those before them."""

    format: Literal[2]
    branch: str | None  # None if HEAD was detached.
    earlier_approvals: list[Approval]
    earlier_runs: list[EarlierRun]

    @property
    def approvals(self) -> list[Approval]:
        return [*self.earlier_approvals, self.approval]

    def entry_hashes(self) -> dict[str, str]:
        hashes = super().entry_hashes()
        for number, run in enumerate(self.earlier_runs, start=1):
            hashes |= dict(zip(output_names(number), (run.stdout_sha256, run.stderr_sha256), strict=True))
        return hashes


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
