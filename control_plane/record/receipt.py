"""The receipt: a landing, for people. It is public, so it holds no source and no launcher output."""

import shlex

from control_plane.model import Document
from control_plane.record.format1 import Landing
from control_plane.text import code_span, encode, quote_path


def receipt_fields(landing: Landing) -> dict[str, str]:
    exit_code = landing.run.exit_code
    return {
        "verdict": landing.verdict,
        "evidence_class": "A",
        "tag": landing.tag,
        "base": landing.base,
        "commit": landing.commit,
        "tree": landing.tree,
        "diff_sha": landing.diff_sha,
        "exit_code": "null" if exit_code is None else str(exit_code),
        "format": str(landing.format),
    }


def render_receipt(landing: Landing, why: str) -> bytes:
    lines = [
        "---",
        *(f"{key}: {value}" for key, value in receipt_fields(landing).items()),
        "---",
        "",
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


def _request_rows(landing: Landing) -> dict[str, str]:
    review, approval = landing.review, landing.approval
    return {
        "Id": landing.request_id,
        "Proposer": f"{code_span(landing.proposer)} at {landing.proposed_at:%Y-%m-%dT%H:%M:%SZ}",
        "Approver": f"{code_span(approval.by)} at {approval.at:%Y-%m-%dT%H:%M:%SZ}",
        "Spec": _document(landing.spec),
        "Launcher": _document(landing.launcher),
        "Review": _document(review),
        "Review's verdict": " ".join([f"{review.verdict}.", *review.cautions()]),
        "Evidence bundle": f"SHA-256 {landing.bundle_sha256}",
        "Repairs to the diff": "; ".join(landing.repairs) or "none",
    }


def _run_rows(landing: Landing) -> dict[str, str]:
    run = landing.run
    return {
        "Command": code_span(shlex.join(run.command)),
        "Sandbox": ", ".join(f"{key} {code_span(value)}" for key, value in run.sandbox.items()),
        "Attempts": "1" if run.attempts == 1 else f"{run.attempts} (the earlier ones were interrupted)",
        "Seconds": f"{run.seconds:.3f}",
        "Stdout": f"SHA-256 {run.stdout_sha256}",
        "Stderr": f"SHA-256 {run.stderr_sha256}",
    }
