"""Turning a launcher's run into everything that a landing adds, signed, before anything is written."""

import re
from dataclasses import replace
from datetime import datetime

from control_plane.errors import SandboxFault
from control_plane.git.objects import (
    FILE,
    Entry,
    GitObject,
    join_packs,
    make_commit,
    make_object,
    make_pack,
    make_tree,
)
from control_plane.model import ApprovedChange, Outcome, Verdict
from control_plane.record import chain
from control_plane.record.attestation import payload_for
from control_plane.record.format1 import Approval, AttestedLanding, Landing, RunFacts
from control_plane.record.ledger import row_for
from control_plane.record.paths import receipt_path
from control_plane.record.receipt import render_receipt
from control_plane.record.signing import SigningKey
from control_plane.record.verdict import judge
from control_plane.sandboxes.interface import Run
from control_plane.state.journal import SealedLanding
from control_plane.text import quote_path, sha256

TAIL_BYTES = 4000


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
    run: Run,
    *,
    algorithm: str,
    key: SigningKey,
    previous_evidence: str | None,
    ledger: bytes | None,
    when: datetime,
) -> SealedLanding:
    require_agreement(approved, run)
    request, payload, change = approved.request, approved.payload, approved.request.change
    run = replace(run, not_started=run.not_started and _without_folders(run.not_started))
    verdict, why = judge(run.exit_code, run.limit_passed, run.not_started, run.stdout)
    message = chain.commit_message(change.spec.path, change.review.path)
    commit = make_commit(algorithm, change.tree, [change.base], message, when)
    landing = _landing(approved, run, verdict, commit.oid, previous_evidence, ledger, when)
    tag, receipt = chain.tag_object(algorithm, landing), render_receipt(landing, why)
    attested = AttestedLanding(**dict(landing), tag_object=tag.oid, receipt_sha256=sha256(receipt))
    attestation = key.sign(payload_for(attested))
    files = {
        chain.PATCH: payload.diff,
        chain.BUNDLE: change.bundle.encode(),
        chain.REVIEW: payload.review,
        chain.STDOUT: run.stdout,
        chain.STDERR: run.stderr,
        chain.RECEIPT: receipt,
        chain.ATTESTATION: attestation,
    }
    entry = _chain_entry(algorithm, landing, files)
    outcome = Outcome(
        commit=commit.oid,
        verdict=verdict,
        why=why,
        exit_code=run.exit_code,
        receipt_path=receipt_path(change.tag),
        receipt_sha256=attested.receipt_sha256,
        output_tail=_tail(run),
    )
    pack = join_packs(algorithm, payload.pack, make_pack(algorithm, [commit, tag, *entry]))
    return SealedLanding(request.id, entry[-1].oid, receipt, attestation, outcome, pack)


def _landing(
    approved: ApprovedChange,
    run: Run,
    verdict: Verdict,
    commit: str,
    previous_evidence: str | None,
    ledger: bytes | None,
    when: datetime,
) -> Landing:
    request, change = approved.request, approved.request.change
    row = None if run.exit_code is None else row_for(ledger, change, verdict, when)
    return Landing(
        format=1,
        request_id=request.id,
        tag=change.tag,
        base=change.base,
        commit=commit,
        tree=run.tree,
        diff_sha=sha256(approved.payload.diff),
        repairs=change.repairs,
        files=approved.payload.contents.files,
        spec=change.spec,
        launcher=change.launcher,
        review=change.review,
        bundle_sha256=sha256(change.bundle.encode()),
        proposer=request.proposer,
        proposed_at=request.created_at,
        approval=Approval(by=approved.approval.by, at=approved.approval.at, tree=change.tree),
        run=RunFacts(
            command=[*map(_without_folders, change.command[:-1]), change.command[-1]],
            attempts=request.attempts,
            exit_code=run.exit_code,
            not_started=run.not_started,
            limit_passed=run.limit_passed,
            seconds=round(run.seconds, 3),
            stdout_sha256=sha256(run.stdout),
            stderr_sha256=sha256(run.stderr),
            sandbox=dict(run.sandbox),
            limits=dict(run.limits),
        ),
        verdict=verdict,
        landed_at=when,
        gate_row=dict(row) if row else None,
        previous_evidence=previous_evidence,
    )


def _chain_entry(algorithm: str, landing: Landing, files: dict[str, bytes]) -> list[GitObject]:
    """The blobs, their tree, and last the commit."""
    blobs = {name: make_object(algorithm, "blob", content) for name, content in files.items()}
    tree = make_tree(algorithm, {name: Entry(FILE, blob.oid) for name, blob in blobs.items()})
    message = chain.entry_message(landing.tag)
    commit = make_commit(algorithm, tree.oid, chain.entry_parents(landing), message, landing.landed_at)
    return [*blobs.values(), tree, commit]


def _without_folders(text: str) -> str:
    """Receipts are public, and an absolute path tells of the operator's machine."""
    return re.sub(r"(?<![\w.])/(?:[^/\s]+/)+", ".../", text)


def _tail(run: Run) -> str:
    streams = [stream for stream in (run.stdout, run.stderr) if stream]
    return "".join(stream[-TAIL_BYTES // len(streams) :].decode(errors="replace") for stream in streams)
