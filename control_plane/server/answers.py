"""The contract's table of outcomes: what an agent is told about a request in each state."""

from typing import Any

from control_plane.gate.views import Summary
from control_plane.server.registry import Answer
from control_plane.state.request import OPEN_STATES, Outcome

_ASK_AGAIN = "Call uni_propose_change with a new timestamp to ask again."
_NEXT_STEP = {
    "pending": "Wait for the operator: call approvals_status with this request_id and wait_seconds.",
    "landing": "It was approved. Call approvals_status with this request_id and wait_seconds.",
    "denied": f"The operator denied it: read the note, and change the proposal. {_ASK_AGAIN}",
    "stale": f"Make the diff and the bundle against the HEAD that uni_repo_status gives. {_ASK_AGAIN}",
    "error": f"Nothing landed. Tell the operator the reason. {_ASK_AGAIN}",
}


_OUTCOME = ("tag", "tree", "diff_sha", *Outcome.model_fields)


def answer_about(summary: Summary, audit_id: str | None = None) -> Answer:
    def facts(*names: str) -> dict[str, Any]:
        return summary.model_dump(include={"state", "request_id", *names})

    if summary.state == "landed":
        return Answer(facts(*_OUTCOME), audit_id=audit_id)
    next_step = " ".join(filter(None, [summary.how_to_fix, _NEXT_STEP.get(summary.state, _ASK_AGAIN)]))
    if summary.state == "pending" and summary.reason:
        next_step = f"It could not land now. If the `reason` lasts, withdraw it and ask again. {next_step}"
    if summary.state in OPEN_STATES:
        return Answer(facts("tag", *(["reason"] if summary.reason else [])), "pending", next_step, audit_id)
    return Answer(facts("approved", "reason", "note"), "Sec", next_step, audit_id)
