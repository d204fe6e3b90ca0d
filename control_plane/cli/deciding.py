"""The operator's terminal: pending, show, approve, deny and log."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from control_plane.cli.options import HERE, Json, Repo, RequestId
from control_plane.cli.request_page import outcome_lines, request_lines
from control_plane.cli.terminal import err, note, page, print_json, print_table, say
from control_plane.errors import GateError

if TYPE_CHECKING:
    from control_plane.cli.client import Client

Note = Annotated[str | None, typer.Option("--note", metavar="TEXT", help="A note, which the agent gets.")]


def _operator(repo: Repo) -> "Client":
    from control_plane.cli.client import connect

    return connect(repo, "operator")


def _print_list(listing: dict[str, Any], as_json: bool, if_empty: str) -> None:
    if as_json:
        return print_json(listing)
    if not listing["proposals"]:
        return say(if_empty)
    rows = (
        (
            each["request_id"][:8],
            each["created_at"][:16].replace("T", " "),
            each["verdict"] or each["state"],
            each["proposer"],
            each["file_count"],
            each["flag_count"] or "",
            each["spec_path"],
            each["tag"],
        )
        for each in listing["proposals"]
    )
    return print_table(("ID", "ASKED (UTC)", "STATE", "FROM", "FILES", "FLAGS", "SPEC", "TAG"), rows)


def pending(repo: Repo = HERE, as_json: Json = False) -> None:
    """List the requests that wait for a decision."""
    _print_list(_operator(repo).api(state="pending"), as_json, "Nothing waits for a decision.")


def log(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many requests.")] = 50,
    verdict: Annotated[
        Literal["PASS", "PARTIAL", "FAIL"] | None,
        typer.Option(case_sensitive=False, help="Only this verdict."),
    ] = None,
    search: Annotated[str, typer.Option(help="Only with this in the id, tag, proposer or spec.")] = "",
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """List past requests with their verdicts, newest first."""
    _print_list(_operator(repo).api(limit=limit, verdict=verdict, search=search), as_json, "No requests.")


def show(request_id: RequestId, repo: Repo = HERE, as_json: Json = False) -> None:
    """Show a request: its flags, diff, spec, review and launcher."""
    client = _operator(repo)
    facts = client.api(request_id)
    texts = client.api(facts["request_id"], "texts")
    if as_json:
        print_json(facts | {"texts": texts})
    else:
        page(request_lines(facts, texts))


def approve(
    request_id: RequestId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not show the change or ask.")] = False,
    note_text: Note = None,
    wait: Annotated[bool, typer.Option(help="Wait for the landing.")] = True,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Show a request, ask, and land it."""
    client = _operator(repo)
    facts = client.api(request_id)
    if facts["state"] != "pending":
        raise GateError(
            f"The request is already {facts['state']}.", facts["reason"] or "See `uni-gate show`."
        )
    if not yes and not confirm(client, facts):
        raise GateError("It was not approved, and still waits.", "Approve it later, or deny it with a note.")
    facts = decide(client, facts, "approve", note_text)
    if wait:
        facts = await_outcome(client, facts)
    _print_outcome(facts, as_json)
    if facts["state"] not in ("landed", "landing"):
        raise typer.Exit(1)


def deny(request_id: RequestId, note_text: Note = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Deny a request."""
    client = _operator(repo)
    _print_outcome(decide(client, client.api(request_id), "deny", note_text), as_json)


def confirm(client: "Client", facts: dict[str, Any]) -> bool:
    page(request_lines(facts, client.api(facts["request_id"], "texts")))
    counts = f"{facts['file_count']} file(s), {facts['flag_count']} flag(s)"
    try:
        return typer.confirm(
            f"\nApprove tree {facts['tree'][:12]} from {facts['proposer']} ({counts})?", err=True
        )
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        raise GateError(
            "Nobody answered, so it was not approved.", "Use a terminal, or pass --yes."
        ) from None


def decide(client: "Client", facts: dict[str, Any], decision: str, text: str | None) -> dict[str, Any]:
    body = {"decision": decision, "tree": facts["tree"], "note": text}
    return dict(client.api(facts["request_id"], "decision", body=body))


def await_outcome(client: "Client", facts: dict[str, Any]) -> dict[str, Any]:
    with err.status("Landing") as status:
        while facts["state"] == "landing":
            trouble, facts = facts["reason"], client.api(facts["request_id"], wait_seconds=1)
            status.update(f"Landing: {facts['stage']}")
            if facts["state"] == "landing" and facts["reason"] not in (trouble, None):
                note(f"Held up: {facts['reason']}")
    return facts


def _print_outcome(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(facts)
    else:
        page(outcome_lines(facts))
        if facts["how_to_fix"]:
            note(facts["how_to_fix"])
