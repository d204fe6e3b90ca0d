"""The facts about a request that the API, the console and the terminal all show."""

from typing import Any

from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.landing.lander import Progress
from control_plane.model import Payload, Request
from control_plane.record.ledger import last_verdict
from control_plane.record.paths import LEDGER


def summary(request: Request, progress: Progress | None = None) -> dict[str, Any]:
    change, decision = request.change, request.decision
    return {
        "request_id": request.id,
        "state": request.state,
        "proposer": request.proposer,
        "created_at": request.created_at.isoformat(timespec="seconds"),
        "expires_at": request.expires_at.isoformat(timespec="seconds"),
        **change.model_dump(include={"tag", "base", "tree", "diff_sha", "file_count", "flag_count"}),
        "spec_path": change.spec.path,
        "red_launcher_path": change.launcher.path,
        "review_verdict_path": change.review.path,
        "summary": change.bundle,
        "approved": bool(decision and decision.approved),
        "decided_by": decision and decision.by,
        "decided_at": decision and decision.at.isoformat(timespec="seconds"),
        "note": decision and decision.note,
        "stage": progress.stage if progress and request.state == "landing" else None,
        "reason": request.reason or (progress and progress.trouble),
        "how_to_fix": request.how_to_fix,
        "verdict": None,
        **(request.outcome.model_dump() if request.outcome else {}),
    }


def detail(repository: Repository, request: Request, payload: Payload) -> dict[str, Any]:
    """What an approver weighs, besides the summary and the texts."""
    change, head = request.change, repository.resolve("HEAD")
    return {
        **payload.contents.model_dump(),
        "cautions": [
            *change.review.cautions(),
            *(f"The diff was repaired: {text}." for text in change.repairs),
        ],
        "repairs": change.repairs,
        "review": change.review.model_dump(),
        "command": change.command,
        "gate": change.gate
        and change.gate | {"last_verdict": _last_verdict(repository, change.gate["name"])},
        "head": head,
        "commits_since_base": head and repository.commits_between(change.base, head),
    }


def texts(repository: Repository, request: Request, payload: Payload) -> dict[str, bytes]:
    """Git's own difference between the two trees, never the submitted text; and the three documents."""
    change, store = request.change, repository.store
    with store.quarantine(payload.pack) as trial:
        diff = trial.git.run(
            "diff-tree", "-p", "-M", "-l200", "--no-ext-diff", "--no-textconv", change.base_tree, change.tree
        )
    return {
        "diff": diff,
        "spec": store.file_at(change.base_tree, change.spec.path) or b"",
        "launcher": store.file_at(change.base_tree, change.launcher.path) or b"",
        "review": payload.review,
    }


def _last_verdict(repository: Repository, gate: str) -> str | None:
    try:
        return last_verdict(repository.files.read(LEDGER), gate)
    except GateError:
        return "unreadable"
