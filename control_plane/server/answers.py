"""The contract's table of outcomes: what an agent is told about a request in each state."""

from typing import Any

from control_plane.model import OPEN_STATES, Request
from control_plane.server.registry import Answer

_ASK_AGAIN = "Call uni_propose_change with a new timestamp to ask again."
_NEXT_STEP = {
    "pending": "Wait for the operator: call approvals_status with this request_id and wait_seconds.",
    "landing": "It was approved. Call approvals_status with this request_id and wait_seconds.",
    "denied": f"The operator denied it: read the note, and change the proposal. {_ASK_AGAIN}",
    "stale": f"Make the diff and the bundle against the HEAD that uni_repo_status gives. {_ASK_AGAIN}",
    "error": f"Nothing landed. Tell the operator the reason. {_ASK_AGAIN}",
}


def answer_about(request: Request, summary: dict[str, Any], audit_id: str | None = None) -> Answer:
    def facts(*names: str) -> dict[str, Any]:
        return {name: summary[name] for name in ("state", "request_id", *names)}

    if request.outcome:
        return Answer(facts("tag", "tree", "diff_sha") | request.outcome.model_dump(), audit_id=audit_id)
    next_step = " ".join(filter(None, [request.how_to_fix, _NEXT_STEP.get(request.state, _ASK_AGAIN)]))
    if request.state in OPEN_STATES:
        held_up = ("reason",) if summary["reason"] else ()
        return Answer(facts("tag", *held_up), "pending", next_step, audit_id)
    return Answer(facts("approved", "reason", "note"), "Sec", next_step, audit_id)
