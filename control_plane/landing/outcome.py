"""What a request keeps of its landing, for whoever asks about it."""

from control_plane.record.attestation import Landing
from control_plane.record.paths import receipt_path
from control_plane.record.verdict import judge
from control_plane.state.request import Outcome

TAIL_BYTES = 4000


def outcome_of(landing: Landing, stdout: bytes, stderr: bytes) -> Outcome:
    run, streams = landing.run, [stream for stream in (stdout, stderr) if stream]
    return Outcome(
        commit=landing.commit,
        verdict=landing.verdict,
        why=judge(run.exit_code, run.limit_passed, run.not_started, stdout).why,
        exit_code=run.exit_code,
        receipt_path=receipt_path(landing.tag),
        receipt_sha256=landing.receipt_sha256,
        output_tail="".join(each[-TAIL_BYTES // len(streams) :].decode(errors="replace") for each in streams),
    )
