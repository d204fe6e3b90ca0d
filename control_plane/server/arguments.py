"""The arguments of the operator MCP's tools. Each docstring is what an agent reads about one."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt

from control_plane.server.parts import Part
from control_plane.server.registry import Arguments
from control_plane.server.sizes import LEAST_ROOM, MOST_ROOM, USUAL_ROOM
from control_plane.state.request import MAX_NOTE

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class SizedArguments(Arguments):
    max_characters: Annotated[int, Field(ge=LEAST_ROOM, le=MOST_ROOM)] = USUAL_ROOM
    """The most data in the reply. Raise it to see what `shortened` names, if your client can show more."""

    @property
    def room(self) -> int:
        return self.max_characters


class PageArguments(SizedArguments):
    offset: NonNegativeInt = 0
    """The last reply's `next_offset`."""


class ChangeArguments(Arguments):
    diff: str
    """A unified diff against the tip, as `git diff --binary HEAD` or `git format-patch` writes it."""
    spec_path: str
    """The spec, relative to the repository's root. It must be committed on the branch."""
    red_launcher_path: str
    """The test launcher, relative to the root. It must be committed on the branch."""
    review_verdict_path: str
    """The review, in the gate's checkout or on the branch, whose front matter has `merged_verdict: SIGN`."""
    evidence_bundle: dict[str, Any]
    """The bundle from uni_repo_status, with the three paths filled in."""
    title: str | None = None
    """One line, which becomes the commit's subject. The default is a single mail's subject."""
    description: str = ""
    """What changes and why, which becomes the commit's body. The default is a single mail's body."""
    supersedes: str | None = None
    """The request_id of an earlier request of yours that this one revises."""


class CheckArguments(PageArguments, ChangeArguments):
    pass


class ProposeArguments(ChangeArguments):
    wait_seconds: Seconds = 50
    """How long to wait for the outcome. The request lives on afterwards."""


class SubmitArguments(Arguments):
    diff: str
    """The whole change against `base`, as `git add -A && git diff --cached --binary BASE` writes it."""
    title: str
    """One line, which becomes the commit's subject."""
    description: str = ""
    """What changes and why, which becomes the commit's body."""
    base: str | None = None
    """The id of the commit that the diff was made against: the branch's tip (the default) or an ancestor."""
    branch: str | None = None
    """The default is the gate's own branch."""
    spec_path: str | None = None
    """A committed file that says what the change claims. uni_repo_status gives the default."""
    red_launcher_path: str | None = None
    """A committed script that tests the change. uni_repo_status gives the default."""
    supersedes: str | None = None
    """The request_id of an earlier request of yours that this one revises."""
    wait_seconds: Seconds = 50
    """How long to wait for something to do, or for the merge. The request lives on afterwards."""


class RequestArguments(Arguments):
    request_id: str
    """The id that the gate gave for the request."""


class StatusArguments(SizedArguments, RequestArguments):
    wait_seconds: Seconds = 0
    """How long to wait for something to do, or until all is settled. A long wait is cut short: call again."""


class ReadArguments(RequestArguments):
    part: Part
    """`stdout` and `stderr` are the newest run's: a failed merge's, the landing's or the rehearsal's."""
    offset: int = 0
    """In characters: the last reply's `next_offset`. A negative one counts from the end."""


class ReviewArguments(RequestArguments):
    tree: str
    """The `tree` that uni_read_change gave, so that the review is of exactly what you read."""
    verdict: Literal["SIGN", "SIGN_WITH_CHANGES", "REJECT"]
    """`REJECT` ends the request."""
    text: Annotated[str, Field(max_length=MAX_NOTE)]
    """Your findings, which the operator and the proposer read."""
