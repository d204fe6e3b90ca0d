"""`show`, `approve` and `deny`."""

import sys
from typing import Annotated

import typer

from control_plane.cli.options import HERE, Json, Repo, RequestId, Wait
from control_plane.cli.request_page import request_lines
from control_plane.cli.terminal import page, print_json
from control_plane.errors import GateError
lazy from control_plane.cli.following import await_outcome, print_outcome
lazy from control_plane.cli.operator_client import OperatorClient, connect_operator
lazy from control_plane.gate.views import Detail

Note = Annotated[str | None, typer.Option("--note", metavar="TEXT", help="A note, which the agent gets.")]


def show(
    request_id: RequestId,
    output: Annotated[
        bool, typer.Option("--output", help="Show all the output of its newest run instead.")
    ] = False,
    receipt: Annotated[bool, typer.Option("--receipt", help="Show its receipt instead.")] = False,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Show a request: its flags, diff, spec, review and launcher."""
    operator = connect_operator(repo)
    request = operator.detail(request_id)
    if receipt and request.state != "landed":
        raise GateError(f"The request is {request.state}.", "Only one that has landed has a receipt.")
    if output or receipt:
        streams = operator.parts(request, "receipt" if receipt else "output")
        return (
            print_json(streams)
            if as_json
            else page((line, "") for text in streams.values() for line in text.splitlines())
        )
    texts = operator.texts(request)
    if as_json:
        return print_json(request.model_dump(mode="json") | {"texts": texts.model_dump()})
    return page(request_lines(request, texts))


def approve(
    request_id: RequestId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not show the change or ask.")] = False,
    note_text: Note = None,
    wait: Wait = True,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Show a request, ask, and land it."""
    operator = connect_operator(repo)
    shown = operator.detail(request_id)
    if shown.state != "pending":
        raise GateError(f"The request is already {shown.state}.", shown.reason or "See `uni-gate show`.")
    if not yes and not confirm(operator, shown):
        raise GateError("It was not approved, and still waits.", "Approve it later, or deny it with a note.")
    request = operator.decide(shown, "approve", note_text)
    if wait:
        request = await_outcome(operator, request)
    print_outcome(request, as_json)
    if request.state not in ("landed", "landing"):
        raise typer.Exit(1)


def deny(request_id: RequestId, note_text: Note = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Deny a request."""
    operator = connect_operator(repo)
    print_outcome(operator.decide(operator.detail(request_id), "deny", note_text), as_json)


def confirm(operator: OperatorClient, request: Detail) -> bool:
    page(request_lines(request, operator.texts(request)))
    verb = "Approve" if request.review or request.signatures else "Sign and approve"
    counts = f"{request.file_count} file(s), {request.flag_count} flag(s)"
    try:
        return typer.confirm(
            f"\n{verb} tree {request.tree[:12]} from {request.proposer} ({counts})?", err=True
        )
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        raise GateError(
            "Nobody answered, so it was not approved.", "Use a terminal, or pass --yes."
        ) from None
