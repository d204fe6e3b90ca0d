"""A request as the API, MCP, the console and the terminal all see it."""

from pydantic import BaseModel, ConfigDict

from control_plane.state.request import Flag, Review, State, TouchedFile, Verdict


class View(BaseModel):
    """A client ignores the fields that a newer server adds."""

    model_config = ConfigDict(frozen=True)


class Standing(View):
    """Where a request stands. An agent's reply holds these too, as far as they apply."""

    request_id: str
    state: State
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


class Summary(Standing):
    tag: str
    proposer: str
    branch: str | None
    created_at: str
    expires_at: str
    base: str
    tree: str
    diff_sha: str
    file_count: int
    flag_count: int
    spec_path: str
    red_launcher_path: str
    review_verdict_path: str
    summary: str  # The canonical bundle.
    approved: bool
    decided_by: str | None
    decided_at: str | None
    stage: str | None


class Detail(Summary):
    """What an approver weighs, besides the texts."""

    files: list[TouchedFile]
    flags: list[Flag]
    cautions: list[str]
    repairs: list[str]
    review: Review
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
