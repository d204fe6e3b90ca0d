"""`merge` and `rerun`."""

import typer

from control_plane.cli.options import HERE, Json, Landing, Repo, RequestId, Wait
lazy from control_plane.cli.following import await_outcome, await_rehearsal, print_outcome
lazy from control_plane.cli.operator_client import connect_operator


def merge(landing: Landing, wait: Wait = True, repo: Repo = HERE, as_json: Json = False) -> None:
    """Queue a landing for its branch. One that failed is tested again."""
    operator = connect_operator(repo)
    request = operator.act(landing, "merge")
    if wait:
        request = await_outcome(operator, request)
    print_outcome(request, as_json)
    if request.merge.state not in ("merged", "queued"):
        raise typer.Exit(1)


def rerun(request_id: RequestId, wait: Wait = True, repo: Repo = HERE, as_json: Json = False) -> None:
    """Run a pending request's launcher again, on the record."""
    operator = connect_operator(repo)
    request = operator.act(request_id, "rerun")
    if wait:
        request = await_rehearsal(operator, request)
    print_outcome(request, as_json)
    if wait and not (request.rehearsal and request.rehearsal.verdict == "PASS"):
        raise typer.Exit(1)
