"""Waiting with the operator for what they set going, and telling them how it ended."""

import time

from control_plane.cli.operator_client import OperatorClient
from control_plane.cli.request_page import outcome_lines
from control_plane.cli.terminal import err, note, page, print_json
from control_plane.gate.views import Summary


def await_outcome(operator: OperatorClient, request: Summary) -> Summary:
    """Until it has landed and left the merge queue."""
    told = None
    with err.status("Landing") as status:
        while request.state == "landing" or request.merge.state == "queued":
            request = operator.detail(request.request_id, wait_seconds=1)
            is_landing = request.state == "landing"
            status.update(f"Landing: {request.stage}" if is_landing else "Merging")
            trouble = (
                request.reason
                if is_landing
                else request.merge.reason
                if request.merge.state == "queued"
                else None
            )
            if trouble not in (told, None):
                note(f"Held up: {trouble}")
            told = trouble
    return request


def await_rehearsal(operator: OperatorClient, request: Summary) -> Summary:
    with err.status("Running the launcher"):
        while request.rehearsal and request.rehearsal.state != "done":
            time.sleep(0.1)
            request = operator.detail(request.request_id)
    return request


def print_outcome(request: Summary, as_json: bool) -> None:
    if as_json:
        print_json(request.model_dump(mode="json"))
    else:
        page(outcome_lines(request))
        if request.verdict:
            note(f"`uni-gate show {request.request_id[:8]} --receipt` prints the receipt.")
        if request.how_to_fix:
            note(request.how_to_fix)
