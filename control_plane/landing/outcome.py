"""What a request keeps of its landing, for whoever asks about it."""

from control_plane.config.branch import BranchConfig
from control_plane.record.attestation import Landing
from control_plane.record.format2 import LandingV2
from control_plane.record.paths import receipt_path
from control_plane.record.report import report_of
from control_plane.record.verdict import judge, lowered
from control_plane.runs.archive import tail_of
from control_plane.state.request import Outcome, Request


def outcome_of(landing: Landing, stdout: bytes, stderr: bytes) -> Outcome:
    run = landing.run
    return Outcome(
        commit=landing.commit,
        verdict=landing.verdict,
        why=lowered(judge(run.exit_code, run.limit_passed, run.not_started, stdout), report_of(landing)).why,
        exit_code=run.exit_code,
        receipt_path=receipt_path(landing.tag),
        receipt_sha256=landing.receipt_sha256,
        output_tail=tail_of(stdout, stderr),
    )


def merges_by_itself(landing: Landing, request: Request, config: BranchConfig) -> bool:
    """A tree that failed and then passed is merged only by an operator's act, such as a `rerun`."""
    earlier = landing.earlier_runs if isinstance(landing, LandingV2) else []
    failed_before = any(run.cause == "repeated" and run.verdict != "PASS" for run in earlier)
    was_asked_for = bool(request.rehearsal and request.rehearsal.asked_by)
    return config.merge and landing.verdict == "PASS" and (was_asked_for or not failed_before)
