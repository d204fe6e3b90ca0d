"""A request as the database holds it: a checked change, the decision on it, and its outcome."""

from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict

Verdict = Literal["PASS", "PARTIAL", "FAIL"]
State = Literal[
    "pending", "landing", "landed", "denied", "expired", "withdrawn", "superseded", "stale", "error"
]
OPEN_STATES: tuple[State, ...] = ("pending", "landing")
MAX_NOTE = 4000


class Stored(BaseModel):
    """A field that is added later needs a default, since older rows lack it."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Document(Stored):
    path: str
    sha256: str


class Review(Document):
    verdict: Literal["SIGN", "SIGN_WITH_CHANGES"]
    committed: bool
    names_diff: bool
    used_by: str | None  # An earlier landing with the same review.


class TouchedFile(Stored):
    path: str  # As `quote_path` gives it, since a name need not be UTF-8.
    change: Literal["added", "modified", "deleted"]
    mode: str | None
    sha256: str | None


class Flag(Stored):
    kind: str
    path: str
    message: str
    line: int | None = None


class CheckedChange(Stored):
    """A proposal that passed every check. What an operator approves is its base, diff and tree."""

    tag: str
    title: str | None = None
    branch: str | None = None  # None if HEAD was detached, or the request is older than this field.
    base: str
    base_tree: str
    tree: str
    diff_sha: str
    repairs: list[str]
    spec: Document
    launcher: Document
    command: list[str]
    review: Review | None  # The file that came with the proposal, if one did.
    gate: dict[str, str] | None  # The ledger fields in the spec's front matter.
    bundle: str
    file_count: int
    flag_count: int

    @property
    def shown_title(self) -> str:
        return self.title or self.spec.path


class Contents(Stored):
    files: list[TouchedFile]
    flags: list[Flag]


@dataclass(frozen=True)
class Payload:
    """The bulky part of a request, loaded only to show it or to land it."""

    diff: bytes
    paths: tuple[str, ...]
    pack: bytes | None  # The tree's new objects, kept while the request is open unless they are large.
    review: bytes
    contents: Contents
    message: str | None  # The title and the description, if the proposer gave any.


class Decision(Stored):
    approved: bool
    by: str
    at: AwareDatetime
    note: str | None


class Signature(Stored):
    """A reviewer's, for the request's tree."""

    by: str
    at: AwareDatetime
    verdict: Literal["SIGN", "SIGN_WITH_CHANGES"]
    text: str


class Rehearsal(Stored):
    asked_by: str | None = None  # The operator who had it run again.
    run: int | None = None
    verdict: Verdict | None = None
    why: str | None = None
    tests: dict[str, int] | None = None
    failed_tests: list[str] = []  # The first few.
    fault: str | None = None  # Why there is no verdict.

    @property
    def is_done(self) -> bool:
        return bool(self.verdict or self.fault)


class MergeStatus(Stored):
    state: Literal["queued", "merged", "failed", "conflict"]
    asked_by: str | None = None  # The operator who queued it by hand.
    asked_at: AwareDatetime | None = None
    commit: str | None = None  # For a failure: the commit of an earlier merge, which was reverted.
    reason: str | None = None
    run: int | None = None  # The one that failed.


class Outcome(Stored):
    commit: str
    verdict: Verdict
    why: str
    exit_code: int | None
    receipt_path: str
    receipt_sha256: str
    output_tail: str


class Request(Stored):
    id: str
    state: State
    proposer: str
    created_at: AwareDatetime
    expires_at: AwareDatetime
    change: CheckedChange
    decision: Decision | None = None
    attempts: int = 0  # More than one means that a run was interrupted or set aside.
    reason: str | None = None
    how_to_fix: str | None = None
    outcome: Outcome | None = None
    topic: str | None = None
    supersedes: str | None = None
    signatures: tuple[Signature, ...] = ()
    rehearsal: Rehearsal | None = None
    merge: MergeStatus | None = None

    @property
    def review_verdicts(self) -> dict[str, str]:
        return {each.by: each.verdict for each in self.signatures}

    def signature_besides(self, name: str | None) -> Signature | None:
        """The newest that someone else gave."""
        return next((each for each in reversed(self.signatures) if each.by != name), None)


@dataclass(frozen=True)
class ApprovedChange:
    """The only thing that can be sealed as a landing."""

    request: Request
    approval: Decision
    payload: Payload
