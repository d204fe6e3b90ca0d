"""`pending` and `log`."""

from typing import Annotated, Literal

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import note, print_json, print_table, say
lazy from control_plane.cli.operator_client import connect_operator
lazy from control_plane.gate.views import Summary


def pending(repo: Repo = HERE, as_json: Json = False) -> None:
    """List the requests that wait for a decision."""
    _print_list(*connect_operator(repo).requests(state="pending"), as_json, "Nothing waits for a decision.")


def log(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many requests.")] = 50,
    verdict: Annotated[
        Literal["PASS", "PARTIAL", "FAIL"] | None,
        typer.Option(case_sensitive=False, help="Only this verdict."),
    ] = None,
    merge: Annotated[
        Literal["unmerged", "conflict", "queued", "failed", "merged"] | None,
        typer.Option(case_sensitive=False, help="Only this merge state."),
    ] = None,
    proposer: Annotated[str, typer.Option(metavar="NAME", help="Only from the token of this name.")] = "",
    file: Annotated[str, typer.Option(metavar="PATH", help="Only touching this file or folder.")] = "",
    since: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="Only from this day on, in UTC.")] = "",
    until: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="Only up to this day, in UTC.")] = "",
    search: Annotated[
        str, typer.Option(help="Only with this in the id, tag, proposer, spec, title or a touched path.")
    ] = "",
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """List past requests, and which of them are on the branch."""
    filters = {"verdict": verdict, "merge": merge, "proposer": proposer, "file": file, "search": search}
    requests, total = connect_operator(repo).requests(limit=limit, since=since, until=until, **filters)
    _print_list(requests, total, as_json, "No requests.")


def _print_list(requests: list[Summary], total: int | None, as_json: bool, if_empty: str) -> None:
    if as_json:
        counted = {} if total is None else {"total": total}
        return print_json({"proposals": [each.model_dump() for each in requests]} | counted)
    if not requests:
        return say(if_empty)
    shows_branch = len({each.branch for each in requests}) > 1
    rows = (
        (
            each.request_id[:8],
            each.created_at[:16].replace("T", " "),
            each.verdict or each.state,
            (each.rehearsal.verdict or each.rehearsal.state) if each.rehearsal and not each.verdict else "",
            _proof_in_a_word(each),
            each.merge.state if each.state == "landed" or each.merge.state == "conflict" else "",
            each.proposer,
            each.file_count,
            each.flag_count or "",
            *([each.branch] if shows_branch else []),
            each.title,
            each.tag,
        )
        for each in requests
    )
    columns = ["ID", "ASKED (UTC)", "STATE", "TESTS", "PROOF", "MERGE", "FROM", "FILES", "FLAGS"]
    print_table([*columns, *(["BRANCH"] if shows_branch else []), "TITLE", "TAG"], rows)
    if total and total > len(requests):
        note(f"The newest {len(requests):,} of {total:,}. --limit gives more.")
    for each in requests:
        if each.proposer_revoked:
            say(f"{each.request_id[:8]} is from a token that has been revoked since.", "yellow")
        if each.state == "pending" and each.reason:
            say(f"{each.request_id[:8]} could not land now: {each.reason}", "yellow")
    return None


def _proof_in_a_word(request: Summary) -> str:
    proof = request.rehearsal.proof if request.rehearsal and request.state == "pending" else None
    if proof is None:
        return ""
    return "findings" if proof.has_findings else proof.state
