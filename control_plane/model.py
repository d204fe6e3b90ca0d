"""The nouns that flow through the gate: a checked change, its request, and the decision on it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, StringConstraints

Verdict = Literal["PASS", "PARTIAL", "FAIL"]
State = Literal["pending", "landing", "landed", "denied", "expired", "withdrawn", "stale", "error"]
OPEN_STATES: tuple[State, ...] = ("pending", "landing")

MAX_NOTE = 4000
TAG_PREFIX = "uni-authored"
Tag = Annotated[str, StringConstraints(pattern=rf"^{TAG_PREFIX}/[0-9]{{4}}(-[0-9]{{2}}){{2}}/[0-9a-f]{{8}}$")]
ObjectId = Annotated[str, StringConstraints(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")]
Sha256 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


def now() -> datetime:
    return datetime.now(UTC)


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Document(Facts):
    path: str
    sha256: Sha256


class Review(Document):
    verdict: Literal["SIGN", "SIGN_WITH_CHANGES"]
    committed: bool
    names_diff: bool
    used_by: Tag | None  # An earlier landing with the same review.

    def cautions(self) -> list[str]:
        """What the approver and the receipt are told about it."""
        cautions = {
            "The review is uncommitted; its bytes are kept with the request.": not self.committed,
            "The review does not name this diff.": not self.names_diff,
            f"An earlier landing, {self.used_by}, used the same review.": self.used_by is not None,
        }
        return [caution for caution, holds in cautions.items() if holds]


class TouchedFile(Facts):
    path: str  # As `quote_path` gives it, since a name need not be UTF-8.
    change: Literal["added", "modified", "deleted"]
    mode: str | None
    sha256: Sha256 | None


class Flag(Facts):
    kind: str
    path: str
    message: str


class CheckedChange(Facts):
    """A proposal that passed every check. What an operator approves is its base, diff and tree."""

    tag: Tag
    base: ObjectId
    base_tree: ObjectId
    tree: ObjectId
    diff_sha: Sha256
    repairs: list[str]
    spec: Document
    launcher: Document
    command: list[str]
    review: Review
    gate: dict[str, str] | None  # The ledger fields in the spec's front matter.
    bundle: str
    file_count: int
    flag_count: int


class Contents(Facts):
    files: list[TouchedFile]
    flags: list[Flag]


@dataclass(frozen=True)
class Payload:
    """The bulky part of a request, loaded only to show it or to land it."""

    diff: bytes
    paths: tuple[str, ...]
    pack: bytes
    review: bytes
    contents: Contents


class Decision(Facts):
    approved: bool
    by: str
    at: AwareDatetime
    note: str | None


class Outcome(Facts):
    commit: ObjectId
    verdict: Verdict
    why: str
    exit_code: int | None
    receipt_path: str
    receipt_sha256: Sha256
    output_tail: str


class Request(Facts):
    id: str
    state: State
    proposer: str
    created_at: AwareDatetime
    expires_at: AwareDatetime
    change: CheckedChange
    decision: Decision | None = None
    attempts: int = 0  # More than one means that a crash interrupted the launcher.
    reason: str | None = None
    how_to_fix: str | None = None
    outcome: Outcome | None = None


@dataclass(frozen=True)
class ApprovedChange:
    """The only thing that may be given to a sandbox."""

    request: Request
    approval: Decision
    payload: Payload
