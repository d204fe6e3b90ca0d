"""The receipt: a landing, for people. It is public, so it holds no source and no launcher output."""

import shlex
from collections.abc import Sequence

from control_plane.record.format1 import Document, Review, receipt_head
from control_plane.record.format2 import Counts, EarlierRun, LandingV2, LostEntry, Merge
from control_plane.record.paths import GIVEN_REVIEW
from control_plane.record.proof import summary_of
from control_plane.text import code_span, encode, quote_path

_SET_ASIDE = {
    "killed": "it may have been ended from outside",
    "overlay": "it ran on an overlay, so it was confirmed on a plain tree",
    "repeated": "the launcher was run again",
}


def review_cautions(review: Review) -> list[str]:
    """What the approver and the receipt are told about a review."""
    cautions = {
        "The review is uncommitted; its bytes are kept with the request.": not review.committed
        and review.path != GIVEN_REVIEW,
        "The review does not name this diff.": not review.names_diff,
        f"An earlier landing, {review.used_by}, used the same review.": review.used_by is not None,
    }
    return [caution for caution, holds in cautions.items() if holds]


def render_gap(name: str, lost: Sequence[LostEntry]) -> bytes:
    lines = [
        f"# A gap in the record: {name}",
        "",
        "The evidence of these landings was lost, and the gate's operator chose to go on without it.",
        "",
        "| Landing | Verdict |",
        "|---|---|",
        *(f"| {code_span(entry.name)} | {entry.verdict or 'unknown'} |" for entry in lost),
    ]
    return encode("\n".join(lines) + "\n")


def render_merge(merge: Merge) -> bytes:
    lines = [
        f"# {'A forced merge' if merge.forced else 'A merge'} onto {code_span(merge.branch or 'HEAD')}",
        "",
        f"The branch moved from {merge.old_tip} to {merge.new_tip}.",
        *_section("Changes", {code_span(change.tag): change.commit for change in merge.changes}),
        *_section(
            "Runs",
            {
                f"{number}. "
                f"{code_span(quote_path(run.launcher.path))}": f"{run.verdict} on the tree {run.tree}"
                + ("" if run.decides else ", before the run that decides")
                for number, run in enumerate(merge.runs, start=1)
            },
        ),
    ]
    return encode("\n".join(lines) + "\n")


def render_receipt(landing: LandingV2, why: str) -> bytes:
    lines = [
        receipt_head(landing, landing.format),
        f"# {landing.verdict}: {landing.tag}",
        "",
        f"Why: {code_span(why) if landing.run.not_started else why}.",
        "",
        "## Files",
        "",
        "| Path | Change | Mode | SHA-256 |",
        "|---|---|---|---|",
        *(
            f"| {code_span(file.path)} | {file.change} | {file.mode or '-'} | {file.sha256 or '-'} |"
            for file in landing.files
        ),
        *_section("Request", _request_rows(landing)),
        *_section("Launcher run", _run_rows(landing)),
        *_section(
            "Limits enforced", {key: code_span(str(value)) for key, value in landing.run.limits.items()}
        ),
        "",
        f"To check this receipt: `uni-gate verify {landing.tag} --key public-key.pem`",
    ]
    return encode("\n".join(lines) + "\n")


def _section(title: str, rows: dict[str, str]) -> list[str]:
    return [
        "",
        f"## {title}",
        "",
        "| | |",
        "|---|---|",
        *(f"| {key} | {text} |" for key, text in rows.items()),
    ]


def _document(document: Document) -> str:
    return f"{code_span(quote_path(document.path))}, SHA-256 {document.sha256}"


def _request_rows(landing: LandingV2) -> dict[str, str]:
    review, approval = landing.review, landing.approval
    both = ", who also approved it: one person did both" if landing.reviewer == approval.by else ""
    return {
        "Id": landing.request_id,
        "Branch": code_span(landing.branch) if landing.branch else "none, since HEAD was detached",
        "Proposer": f"{code_span(landing.proposer)} at {landing.proposed_at:%Y-%m-%dT%H:%M:%SZ}",
        "Approver": f"{code_span(approval.by)} at {approval.at:%Y-%m-%dT%H:%M:%SZ}",
        "Spec": _document(landing.spec),
        "Launcher": _document(landing.launcher),
        **({"Title and description": f"SHA-256 {landing.message_sha256}"} if landing.message_sha256 else {}),
        "Review": _document(review),
        **({"Reviewer": code_span(landing.reviewer) + both} if landing.reviewer else {}),
        "Review's verdict": " ".join([f"{review.verdict}.", *review_cautions(review)]),
        "Evidence bundle": f"SHA-256 {landing.bundle_sha256}",
        "Repairs to the diff": "; ".join(landing.repairs) or "none",
    }


def _run_rows(landing: LandingV2) -> dict[str, str]:
    run, is_rehearsal = landing.run, landing.started_at < landing.approval.at
    return {
        "Started": f"{landing.started_at:%Y-%m-%dT%H:%M:%SZ}"
        + (", before the approval" if is_rehearsal else ""),
        "Command": code_span(shlex.join(run.command)),
        "Sandbox": ", ".join(f"{key} {code_span(value)}" for key, value in run.sandbox.items()),
        "Attempts": "1"
        if run.attempts == 1
        else f"{run.attempts} (the earlier ones were interrupted, or are listed below)",
        "Seconds": f"{run.seconds:.3f}",
        "Stdout": f"SHA-256 {run.stdout_sha256}",
        "Stderr": f"SHA-256 {run.stderr_sha256}",
        **({"Tests": _tests(landing.report.tests)} if landing.report.tests else {}),
        **(
            {"Proof": f"{summary_of(landing.proof)}. SHA-256 {landing.proof.sha256}"} if landing.proof else {}
        ),
        **{
            f"Earlier run {number}": _earlier(each)
            for number, each in enumerate(landing.earlier_runs, start=1)
        },
    }


def _tests(counts: Counts) -> str:
    return f"{counts}, by the launcher's own report"


def _earlier(run: EarlierRun) -> str:
    limit = f" past its {run.limit_passed} limit" if run.limit_passed else ""
    return f"{run.verdict}, with status {run.exit_code}{limit}. It decides nothing: {_SET_ASIDE[run.cause]}"
