"""Turning a launcher's runs into a signed landing, before anything is written."""

from collections.abc import Sequence
from datetime import datetime

from control_plane.errors import SandboxFault
from control_plane.git.objects import make_commit
from control_plane.landing.review import Reviewed, review_of
from control_plane.record import format1
from control_plane.record.chain import tag_object
from control_plane.record.format2 import MESSAGE, PROOF, LandingV2
from control_plane.record.ledger import row_for
from control_plane.record.proof import Proof
from control_plane.record.receipt import render_receipt
from control_plane.record.sealing import Sealed, seal_entry
from control_plane.record.signing import SigningKey
from control_plane.runs.archive import Attempt
from control_plane.sandboxes.interface import Run
from control_plane.state.request import ApprovedChange
from control_plane.text import encode, quote_path, sha256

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
    attempts: Sequence[Attempt],
    proof: bytes | None,
    *,
    algorithm: str,
    key: SigningKey,
    previous_evidence: str | None,
    ledger: bytes | None,
    when: datetime,
) -> Sealed:
    """`attempts` are all the runs of the tree, and the last one decides."""
    *earlier, last = attempts
    require_agreement(approved, last.run)
    payload, change = approved.payload, approved.request.change
    reviewed = review_of(approved.request, payload.review)
    assert reviewed
    message = format1.commit_message(change.spec.path, reviewed.review.path)
    commit = make_commit(algorithm, change.tree, [change.base], message, when)
    landing = _landing(approved, reviewed, attempts, proof, commit.oid, previous_evidence, ledger, when)
    tag, receipt = tag_object(algorithm, landing), render_receipt(landing, last.known.why)
    files = {
        format1.PATCH: payload.diff,
        format1.BUNDLE: change.bundle.encode(),
        format1.REVIEW: reviewed.content,
        **last.files(None),
        format1.RECEIPT: receipt,
    }
    if payload.message:
        files[MESSAGE] = encode(payload.message)
    if proof:
        files[PROOF] = proof
    for number, each in enumerate(earlier, start=1):
        files |= each.files(number)
    landing = landing.model_copy(update={"tag_object": tag.oid, "receipt_sha256": sha256(receipt)})
    return seal_entry(algorithm, key, landing, files, when, [commit, tag])


def _landing(
    approved: ApprovedChange,
    reviewed: Reviewed,
    attempts: Sequence[Attempt],
    proof: bytes | None,
    commit: str,
    previous_evidence: str | None,
    ledger: bytes | None,
    when: datetime,
) -> LandingV2:
    request, change, payload = approved.request, approved.request.change, approved.payload
    *earlier, last = attempts
    row = None
    if change.gate and last.run.exit_code is not None:
        row = row_for(ledger, change.gate, change.spec.path, change.tag, last.known.verdict, when)
    run = last.as_signed(max(request.attempts, len(attempts)))
    facts = {
        **change.model_dump(include={"tag", "branch", "base", "repairs", "spec", "launcher"}),
        **payload.contents.model_dump(include={"files"}),
        "format": 2,
        "request_id": request.id,
        "commit": commit,
        "tree": last.run.tree,
        "diff_sha": sha256(payload.diff),
        "message_sha256": sha256(encode(payload.message)) if payload.message else None,
        "bundle_sha256": sha256(change.bundle.encode()),
        "review": reviewed.review,
        "reviewer": reviewed.reviewer,
        "proposer": request.proposer,
        "proposed_at": request.created_at,
        "earlier_approvals": [],
        "approval": {"by": approved.approval.by, "at": approved.approval.at, "tree": change.tree},
        "earlier_runs": [
            each.as_signed(number) | {"cause": each.cause} for number, each in enumerate(earlier, start=1)
        ],
        "started_at": run.pop("started_at"),
        "verdict": run.pop("verdict"),
        "report": run.pop("report"),
        "proof": Proof.read(proof).as_signed(proof) if proof else None,
        "run": run,
        "landed_at": when,
        "gate_row": row,
        "previous_evidence": previous_evidence,
        "tag_object": _NOT_YET,
        "receipt_sha256": _NOT_YET,
    }
    return LandingV2.model_validate(facts)
