"""What an agent is told about a request in each state, and what to do next."""

from typing import Any

from control_plane.gate.views import ProofView, Summary
from control_plane.server.registry import Answer
from control_plane.state.request import OPEN_STATES, Outcome
from control_plane.state.tokens import Caller

_ALWAYS = ("state", "request_id", "title", "branch", "rehearsal", "merge")
_OUTCOME = ("tag", "tree", "diff_sha", "note", *Outcome.model_fields)
_WAIT = "Call approvals_status with this request_id and wait_seconds=50, as often as it takes."
_READ_REVIEW = "A reviewer asks for changes: read them with uni_read_change, part `review`."
_READ_OUTPUT = "Read all its output with uni_read_change, parts `tests`, `stdout` and `stderr`."


def answer_about(summary: Summary, caller: Caller, audit_id: str | None = None) -> Answer:
    def facts(*names: str) -> dict[str, Any]:
        return summary.model_dump(include={*_ALWAYS, *names, *(["reviews"] if summary.reviews else [])})

    step = " ".join(filter(None, [summary.how_to_fix, next_step(summary)]))
    if step and caller.role == "reviewer":
        step = _reviewer_s_step(summary, caller.name)
    if summary.state == "landed" and summary.merge.awaits_its_proposer:
        return Answer(facts(*_OUTCOME), "pending" if summary.merge.state == "queued" else "C", step, audit_id)
    if summary.state == "landed":
        return Answer(facts(*_OUTCOME) | ({"next_step": step} if step else {}), audit_id=audit_id)
    if summary.state in OPEN_STATES:
        return Answer(
            facts("tag", "tree", *(["reason"] if summary.reason else [])), "pending", step, audit_id
        )
    return Answer(facts("approved", "reason", "note"), "Sec", step, audit_id)


def next_step(summary: Summary) -> str | None:
    merge, rehearsal, revise = summary.merge, summary.rehearsal, _how_to_revise(summary)
    rebase = f"Fetch {summary.branch or 'HEAD'}, and rebase the change onto its tip or merge that in."
    asks_for_changes = "SIGN_WITH_CHANGES" in summary.reviews.values()
    if merge.state == "conflict" and summary.state in ("pending", "landed"):
        return f"It conflicts with the branch, in `merge.paths`, and so cannot be merged. {rebase} {revise}"
    match summary.state:
        case "pending" if rehearsal and rehearsal.is_red:
            return f"Its tests ran, and gave {rehearsal.verdict}. {_READ_OUTPUT} Fix the change. {revise}"
        case "pending" if summary.reason:
            return f"It could not land now, for the `reason`. If that lasts: {rebase} {revise}"
        case "pending" if asks_for_changes:
            return f"{_READ_REVIEW} {revise} To leave it as it is: {_WAIT}"
        case "pending" if rehearsal and rehearsal.proof and rehearsal.proof.has_findings:
            seen = f"It waits for an operator, who will read: {rehearsal.proof.summary}."
            mend = _how_to_mend(rehearsal.proof)
            return f"{seen} {mend} {revise} If it is meant so, and the description says why: {_WAIT}"
        case "pending" if rehearsal and rehearsal.proof and rehearsal.proof.state != "done":
            return f"It waits for an operator. Its proof is not done, and may yet ask for a test. {_WAIT}"
        case "pending":
            return f"It waits for an operator's decision. {_WAIT}"
        case "landing":
            return f"It was approved. {_WAIT}"
        case "landed":
            return _after_landing(summary, f"{rebase} {revise}")
        case "denied":
            review = f"{_READ_REVIEW} " if asks_for_changes else ""
            return f"It was denied: read the `note`, and revise the change. {review}{revise}"
        case "superseded":
            return "A later request of yours took its place. Follow that one, which `reason` names."
        case "stale":
            return f"{rebase} {revise}"
        case "error":
            return f"Nothing landed. Tell the operator the `reason`. {_how_to_ask_again(summary)}"
    return _how_to_ask_again(summary)


def _reviewer_s_step(summary: Summary, reviewer: str) -> str:
    if summary.state == "pending" and reviewer not in summary.reviews:
        return "Read it with uni_read_change, and give your verdict with uni_review_change."
    return "Nothing here is for you to do. approvals_pending lists the requests that wait."


def _how_to_mend(proof: ProofView) -> str:
    advice = {
        "restore each test in `dropped`": proof.counts.dropped,
        "keep each test in `broken` passing": proof.counts.broken,
        "add a test for each hunk in `unnoticed`": proof.counts.unnoticed,
    }
    return f"Going by `rehearsal.proof`, {', and '.join(text for text, count in advice.items() if count)}."


def _after_landing(summary: Summary, redo: str) -> str | None:
    match summary.merge.state:
        case "merged":
            return None
        case "queued":
            return f"It is recorded, and waits to be merged: it is not on the branch yet. {_WAIT}"
        case "failed":
            return (
                "It passed alone, but not together with the branch, so it was not merged. "
                f"{_READ_OUTPUT} {redo}"
            )
    if summary.verdict != "PASS":
        return (
            f"It is recorded as {summary.verdict}, and is not on the branch. Fix the change. "
            f"{_how_to_revise(summary)}"
        )
    return "It is recorded, but `landed` is not merged: it reaches the branch when an operator merges it."


def _how_to_revise(summary: Summary) -> str:
    if summary.topic:
        return f"Then push to refs/for/{summary.branch}/{summary.topic} again, which supersedes this request."
    tool = (
        "uni_submit_change"
        if summary.review_verdict_path is None
        else "uni_propose_change, with a new timestamp,"
    )
    return f"Then call {tool} with the whole diff and supersedes={summary.request_id}."


def _how_to_ask_again(summary: Summary) -> str:
    if summary.review_verdict_path is None:
        return "To ask again, push or submit it again."
    return "Call uni_propose_change with a new timestamp to ask again."
