"""`pending` and `log`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from control_plane.gate.views import Summary


def pending(repo: Repo = HERE, as_json: Json = False) -> None:
    """List the requests that wait for a decision."""
    from control_plane.cli.operator_client import connect_operator

    _print_list(connect_operator(repo).requests(state="pending"), as_json, "Nothing waits for a decision.")


def log(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many requests.")] = 50,
    verdict: Annotated[
        Literal["PASS", "PARTIAL", "FAIL"] | None,
        typer.Option(case_sensitive=False, help="Only this verdict."),
    ] = None,
    search: Annotated[str, typer.Option(help="Only with this in the id, tag, proposer, spec or title.")] = "",
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """List past requests, and which of them are on the branch."""
    from control_plane.cli.operator_client import connect_operator

    _print_list(
        connect_operator(repo).requests(limit=limit, verdict=verdict, search=search), as_json, "No requests."
    )


def _print_list(requests: list["Summary"], as_json: bool, if_empty: str) -> None:
    if as_json:
        return print_json({"proposals": [each.model_dump() for each in requests]})
    if not requests:
        return say(if_empty)
    rows = (
        (
            each.request_id[:8],
            each.created_at[:16].replace("T", " "),
            each.verdict or each.state,
            (each.rehearsal.verdict or each.rehearsal.state) if each.rehearsal and not each.verdict else "",
            each.merge.state if each.state == "landed" or each.merge.state == "conflict" else "",
            each.proposer,
            each.file_count,
            each.flag_count or "",
            each.title,
            each.tag,
        )
        for each in requests
    )
    print_table(
        ("ID", "ASKED (UTC)", "STATE", "TESTS", "MERGE", "FROM", "FILES", "FLAGS", "TITLE", "TAG"), rows
    )
    for each in requests:
        if each.state == "pending" and each.reason:
            say(f"{each.request_id[:8]} could not land now: {each.reason}", "yellow")
    return None
