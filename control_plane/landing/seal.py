"""Turning a launcher's result into a signed landing, before anything is written."""

from datetime import datetime
from typing import Any

from control_plane.errors import SandboxFault
from control_plane.git.objects import make_commit
from control_plane.record import format1
from control_plane.record.chain import tag_object
from control_plane.record.format2 import LandingV2, output_names
from control_plane.record.ledger import row_for
from control_plane.record.receipt import render_receipt
from control_plane.record.sealing import Sealed, seal_entry
from control_plane.record.signing import SigningKey
from control_plane.runs.runner import Result
from control_plane.sandboxes.interface import Run
from control_plane.state.request import ApprovedChange
from control_plane.text import quote_path, sha256

_NOT_YET = "0" * 64  # The tag and the receipt are made from the other facts.


def require_agreement(approved: ApprovedChange, run: Run) -> None:
    """The tree was derived twice, and only agreement lands."""
    tree, fix = approved.request.change.tree, "Run `uni-gate doctor` to check the sandbox."
    if run.tree != tree:
        raise SandboxFault(f"The sandbox derived the tree {run.tree}, not the approved {tree}.", fix)
    reported = {quote_path(path): digest for path, digest in run.files.items()}
    for file in approved.payload.contents.files:
        if reported.get(file.path, "") != file.sha256:
            raise SandboxFault(f"In the sandbox, {file.path} did not hold the approved bytes.", fix)


def seal(
    approved: ApprovedChange,
    result: Result,
    *,
    algorithm: str,
    key: SigningKey,
    previous_evidence: str | None,
    ledger: bytes | None,
    when: datetime,
) -> Sealed:
    require_agreement(approved, result.run)
    payload, change = approved.payload, approved.request.change
    message = format1.commit_message(change.spec.path, change.review.path)
    commit = make_commit(algorithm, change.tree, [change.base], message, when)
    landing = _landing(approved, result, commit.oid, previous_evidence, ledger, when)
    tag, receipt = tag_object(algorithm, landing), render_receipt(landing, result.judgement.why)
    files = {
        format1.PATCH: payload.diff,
        format1.BUNDLE: change.bundle.encode(),
        format1.REVIEW: payload.review,
        format1.STDOUT: result.run.stdout,
        format1.STDERR: result.run.stderr,
        format1.RECEIPT: receipt,
    }
    for number, (run, _) in enumerate(result.earlier, start=1):
        files |= dict(zip(output_names(number), (run.stdout, run.stderr), strict=True))
    landing = landing.model_copy(update={"tag_object": tag.oid, "receipt_sha256": sha256(receipt)})
    return seal_entry(algorithm, key, landing, files, when, [commit, tag])


def _landing(
    approved: ApprovedChange,
    result: Result,
    commit: str,
    previous_evidence: str | None,
    ledger: bytes | None,
    when: datetime,
) -> LandingV2:
    request, change, verdict = approved.request, approved.request.change, result.judgement.verdict
    row = None
    if change.gate and result.run.exit_code is not None:
        row = row_for(ledger, change.gate, change.spec.path, change.tag, verdict, when)
    interrupted = request.attempts - len(result.earlier) - 1
    facts = {
        **change.model_dump(include={"tag", "branch", "base", "repairs", "spec", "launcher", "review"}),
        **approved.payload.contents.model_dump(include={"files"}),
        "format": 2,
        "request_id": request.id,
        "commit": commit,
        "tree": result.run.tree,
        "diff_sha": sha256(approved.payload.diff),
        "bundle_sha256": sha256(change.bundle.encode()),
        "proposer": request.proposer,
        "proposed_at": request.created_at,
        "earlier_approvals": [],
        "approval": {"by": approved.approval.by, "at": approved.approval.at, "tree": change.tree},
        "earlier_runs": [
            _about(run, change.command, interrupted + number) | {"cause": cause}
            for number, (run, cause) in enumerate(result.earlier, start=1)
        ],
        "run": _about(result.run, change.command, request.attempts),
        "verdict": verdict,
        "landed_at": when,
        "gate_row": row,
        "previous_evidence": previous_evidence,
        "tag_object": _NOT_YET,
        "receipt_sha256": _NOT_YET,
    }
    return LandingV2.model_validate(facts)


def _about(run: Run, command: list[str], attempts: int) -> dict[str, Any]:
    return {
        "command": command,
        "attempts": attempts,
        "exit_code": run.exit_code,
        "not_started": run.not_started,
        "limit_passed": run.limit_passed,
        "seconds": round(run.seconds, 3),
        "stdout_sha256": sha256(run.stdout),
        "stderr_sha256": sha256(run.stderr),
        "sandbox": dict(run.sandbox),
        "limits": dict(run.limits),
    }
