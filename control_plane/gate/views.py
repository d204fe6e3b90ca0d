"""A request as the API, MCP, the console and the terminal all see it."""

import json
from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import Literal

from pydantic import BaseModel, ConfigDict

from control_plane.record.format2 import Counts, ProofCounts
from control_plane.record.proof import Doubt, Place
from control_plane.state.history import MergeState
from control_plane.state.request import Flag, Review, Signature, State, TouchedFile, Verdict

_LIST_CHARACTERS = 1200


class View(BaseModel):
    """A client ignores the fields that a newer server adds."""

    model_config = ConfigDict(frozen=True)


def first_few[T](items: Sequence[T]) -> list[T]:
    """The start of a list, in so little room that several such lists fit into one reply."""
    sizes = accumulate(len(json.dumps(item, default=dict)) + 2 for item in items)
    return list(items[: sum(1 for _ in takewhile(lambda size: size <= _LIST_CHARACTERS, sizes))])


class ProofView(View):
    """Each list is cut to its first few. `counts` has their true lengths."""

    state: Literal["waiting", "running", "done"]
    summary: str
    counts: ProofCounts
    turns_green: list[str]
    dropped: list[str]
    broken: list[str]
    unsure: list[Doubt]
    unnoticed: list[Place]
    not_tried: list[Place]
    notes: list[str]

    @property
    def has_findings(self) -> bool:
        return bool(self.counts.dropped or self.counts.broken or self.counts.unnoticed)


class RehearsalView(View):
    state: Literal["waiting", "running", "done"]
    verdict: Verdict | None = None  # None when done means that no sandbox ran it, for the reason in `why`.
    why: str | None = None
    output_tail: str | None = None  # Of a run that did not pass.
    tests: Counts | None = None
    failed_tests: list[str] = []  # The first few.
    proof: ProofView | None = None

    @property
    def is_red(self) -> bool:
        return self.verdict not in (None, "PASS")


class MergeView(View):
    state: MergeState
    commit: str | None = None
    paths: list[str] = []
    reason: str | None = None
    output_tail: str | None = None
    was_queued: bool = False

    @property
    def awaits_its_proposer(self) -> bool:
        """Whether it was meant to reach the branch, and has not."""
        return self.was_queued and self.state in ("queued", "failed", "conflict")


class Earlier(View):
    """Another request, as far as it bears on this one."""

    request_id: str
    title: str
    state: State
    verdict: Verdict | None
    decided_by: str | None
    note: str | None
    reviews: list[str]


class Standing(View):
    """Where a request stands. An agent's reply holds these too, as far as they apply."""

    request_id: str
    state: State
    title: str
    branch: str | None
    rehearsal: RehearsalView | None
    merge: MergeView
    tag: str | None = None
    reason: str | None = None  # Why it ended, or what keeps an open request from landing now.
    how_to_fix: str | None = None
    note: str | None = None
    commit: str | None = None
    verdict: Verdict | None = None
    why: str | None = None
    exit_code: int | None = None
    receipt_path: str | None = None
    receipt_sha256: str | None = None
    output_tail: str | None = None

    @property
    def is_worth_waiting_for(self) -> bool:
        """False once all is settled, or there is something for its proposer to do."""
        if self.state == "pending":
            return not (self.merge.state == "conflict" or (self.rehearsal and self.rehearsal.is_red))
        return self.state == "landing" or self.merge.state == "queued"


class Summary(Standing):
    tag: str
    proposer: str
    proposer_revoked: bool  # Its token, while the request is open.
    topic: str | None
    supersedes: str | None
    created_at: str
    expires_at: str
    base: str
    tree: str
    diff_sha: str
    file_count: int
    flag_count: int
    spec_path: str
    red_launcher_path: str
    review_verdict_path: str | None  # None unless a review file came with the proposal.
    summary: str  # The canonical bundle.
    reviews: dict[str, str] = {}  # Each reviewer's verdict.
    approved: bool
    decided_by: str | None
    decided_at: str | None
    stage: str | None

    @property
    def waits_for(self) -> Literal["operator", "agent", "gate"] | None:
        """An agent's request waits for it while it is being tested, too."""
        if self.state != "pending":
            return "gate" if self.is_worth_waiting_for else None
        is_untested = self.rehearsal is not None and self.rehearsal.state != "done"
        return "operator" if self.is_worth_waiting_for and not (is_untested or self.reason) else "agent"


class Detail(Summary):
    """What an approver weighs, besides the texts."""

    files: list[TouchedFile]
    flags: list[Flag]
    cautions: list[str]
    repairs: list[str]
    description: str
    review: Review | None
    signatures: list[Signature]
    revisions: list[Earlier]  # The newest first.
    denials: list[Earlier]  # Of the same change.
    command: list[str]
    gate: dict[str, str | None] | None  # The spec's ledger fields, and the gate's `last_verdict`.
    head: str | None  # The tip of the request's branch.
    commits_since_base: int | None


class Texts(View):
    diff: str  # Git's own difference between the two trees, unless `as_sent`.
    as_sent: bool  # The base is gone, and with it the spec and the launcher.
    spec: str
    launcher: str
    review: str
    since_last_revision: str | None = None
