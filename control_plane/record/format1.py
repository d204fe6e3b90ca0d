"""Format 1 of a landing. It is released, so nothing here may ever change: a new fact needs a new format."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, StringConstraints

from control_plane.text import quote_path

Verdict = Literal["PASS", "PARTIAL", "FAIL"]
Tag = Annotated[str, StringConstraints(pattern=r"^uni-authored/[0-9]{4}(-[0-9]{2}){2}/[0-9a-f]{8}$")]
ObjectId = Annotated[str, StringConstraints(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")]
Sha256 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]

PATCH, BUNDLE, REVIEW, STDOUT, STDERR = "change.patch", "bundle.json", "review.md", "stdout", "stderr"
RECEIPT, ATTESTATION = "receipt.md", "attestation.intoto.json"


class Signed(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Document(Signed):
    path: str
    sha256: Sha256


class Review(Document):
    verdict: Literal["SIGN", "SIGN_WITH_CHANGES"]
    committed: bool
    names_diff: bool
    used_by: Tag | None  # An earlier landing with the same review.


class TouchedFile(Signed):
    path: str  # As `quote_path` gives it, since a name need not be UTF-8.
    change: Literal["added", "modified", "deleted"]
    mode: str | None
    sha256: Sha256 | None


class Approval(Signed):
    by: str
    at: AwareDatetime
    tree: ObjectId


class LauncherRun(Signed):
    command: list[str]
    attempts: int
    exit_code: int | None
    not_started: str | None
    limit_passed: Literal["time", "memory", "output"] | None
    seconds: float
    stdout_sha256: Sha256
    stderr_sha256: Sha256
    sandbox: dict[str, str]
    limits: dict[str, int | float | str]


class BaseLanding(Signed):
    """What a landing of any format says."""

    request_id: str
    tag: Tag
    base: ObjectId
    commit: ObjectId
    tree: ObjectId
    diff_sha: Sha256
    repairs: list[str]
    files: list[TouchedFile]
    spec: Document
    launcher: Document
    review: Review
    bundle_sha256: Sha256
    proposer: str
    proposed_at: AwareDatetime
    approval: Approval
    run: LauncherRun
    verdict: Verdict
    landed_at: AwareDatetime
    gate_row: dict[str, str | int] | None
    previous_evidence: ObjectId | None
    tag_object: ObjectId
    receipt_sha256: Sha256

    @property
    def name(self) -> str:
        return self.tag

    @property
    def approvals(self) -> list[Approval]:
        return [self.approval]

    @property
    def run_started_at(self) -> datetime:
        return self.landed_at - timedelta(seconds=self.run.seconds)

    def entry_parents(self) -> list[str]:
        return [parent for parent in (self.previous_evidence, self.commit) if parent]

    def entry_hashes(self) -> dict[str, str]:
        """The SHA-256 of each file of the evidence entry, but for the attestation."""
        return {
            PATCH: self.diff_sha,
            BUNDLE: self.bundle_sha256,
            REVIEW: self.review.sha256,
            STDOUT: self.run.stdout_sha256,
            STDERR: self.run.stderr_sha256,
            RECEIPT: self.receipt_sha256,
        }


class LandingV1(BaseLanding):
    format: Literal[1]


def commit_message(spec_path: str, review_path: str) -> str:
    return f"UNI-authored: {quote_path(spec_path)}\n\nLabTeamReview: {quote_path(review_path)}\n"


TAG_SUBJECT = "UNI-authored, with the verdict "


def tag_message(verdict: Verdict, diff_sha: str) -> str:
    return f"{TAG_SUBJECT}{verdict}\n\nDiff-SHA256: {diff_sha}\n"


def receipt_head(landing: BaseLanding, version: int) -> str:
    """The front matter with which a landing's receipt begins."""
    exit_code = landing.run.exit_code
    fields = {
        "verdict": landing.verdict,
        "evidence_class": "A",
        "tag": landing.tag,
        "base": landing.base,
        "commit": landing.commit,
        "tree": landing.tree,
        "diff_sha": landing.diff_sha,
        "exit_code": "null" if exit_code is None else exit_code,
        "format": version,
    }
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in fields.items()) + "---\n"
