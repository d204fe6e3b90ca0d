"""The operator MCP's tools. Each is declared once, at the end, with its kind and its help."""

from typing import Annotated, Any

from anyio import to_thread
from pydantic import Field

from control_plane.checks.bundle_form import make_bundle
from control_plane.checks.proposal import Proposal, tidy_path
from control_plane.diffs.policy import PROTECTED
from control_plane.diffs.reader import read_diff
from control_plane.errors import Forbidden, Refusal
from control_plane.gate.desk import Handled
from control_plane.gate.viewer import cautions_about
from control_plane.publishing.status import SELF_AUDIT_HELP
from control_plane.runs.command import DEFAULT_COMMANDS
from control_plane.server.answers import answer_about
from control_plane.server.registry import Answer, Arguments, Call, Kind, Tool
from control_plane.state.requests import Conflict, UnknownRequest

_LISTED = 1000  # Keeps the reply under the size that clients accept.
_BRIEF = {"request_id", "state", "tag", "proposer", "created_at", "base", "tree", "diff_sha"}
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ChangeArguments(Arguments):
    diff: str
    """A unified diff against HEAD, as `git diff --binary HEAD` or `git format-patch` writes it."""
    spec_path: str
    """The spec, relative to the repository's root. It must be committed on the branch."""
    red_launcher_path: str
    """The test launcher, relative to the root. It must be committed on the branch."""
    review_verdict_path: str
    """The review, in the gate's checkout or on the branch, whose front matter has `merged_verdict: SIGN`."""
    evidence_bundle: dict[str, Any]
    """The bundle from uni_repo_status, with the three paths filled in."""


class ProposeArguments(ChangeArguments):
    wait_seconds: Seconds = 50
    """How long to wait for the outcome. The request lives on afterwards."""


class RequestArguments(Arguments):
    request_id: str
    """The id that uni_propose_change gave."""


class StatusArguments(RequestArguments):
    wait_seconds: Seconds = 0
    """How long to wait for the outcome."""


def _proposal(call: Call, given: ChangeArguments) -> Proposal:
    paths = map(tidy_path, (given.spec_path, given.red_launcher_path, given.review_verdict_path))
    spec, launcher, review = paths
    diff = read_diff(given.diff, call.gate.config.diff)
    return Proposal(call.caller.name, diff, spec, launcher, review, given.evidence_bundle)


async def _outcome(call: Call, handled: Handled, seconds: float) -> Answer:
    request = handled.request
    async for request in call.gate.follow(handled.request, seconds):
        if request.state == "pending":
            await call.report_progress(f"Request {request.id} waits for the operator.")
        elif request.state == "landing":
            await call.report_progress(f"Request {request.id} was approved, and is landing.")
    return answer_about(await to_thread.run_sync(call.gate.viewer.summary, request), handled.audit_id)


async def propose(call: Call, given: ProposeArguments) -> Answer:
    def file() -> Handled:
        with call.gate.metrics.stage("check"):
            return call.gate.desk.propose(_proposal(call, given))

    return await _outcome(call, await call.gate.checking(file), given.wait_seconds)


async def check(call: Call, given: ChangeArguments) -> Answer:
    request, payload = await call.gate.checking(lambda: call.gate.desk.check(_proposal(call, given)))
    change, contents = request.change, payload.contents
    return Answer(
        change.model_dump(include={"tag", "base", "tree", "diff_sha", "repairs", "file_count", "flag_count"})
        | {
            "files": [file.path for file in contents.files[:_LISTED]],
            "flags": [flag.model_dump() for flag in contents.flags[:_LISTED]],
            "cautions": cautions_about(change),
        }
    )


async def repo_status(call: Call, _: Arguments) -> Answer:
    config, head = call.gate.config, await to_thread.run_sync(call.gate.tip)
    limits = {"timeout_seconds", "memory_mib", "processes", "disk_mib", "output_mib"}
    return Answer(
        {
            "head": head,
            "branch": config.branch.name or await to_thread.run_sync(call.gate.repository.current_branch),
            "sandbox": config.sandbox.kind,
            "limits": {
                "diff": config.diff.model_dump(),
                "requests": config.requests.model_dump(),
                "launcher": config.launcher.model_dump(include=limits),
            },
            "protected_paths": [*PROTECTED, *config.policy.protected],
            "launcher_globs": [*config.launcher.commands, *DEFAULT_COMMANDS],
            "evidence_bundle": make_bundle(
                head, "<spec_path>", "<red_launcher_path>", "<review_verdict_path>"
            ),
        }
    )


async def pending(call: Call, _: Arguments) -> Answer:
    requests = await to_thread.run_sync(call.gate.desk.pending)
    summaries = await to_thread.run_sync(call.gate.viewer.summaries, requests[:_LISTED])
    return Answer(
        {"pending": [each.model_dump(include=_BRIEF) for each in summaries], "total": len(requests)}
    )


async def status(call: Call, given: StatusArguments) -> Answer:
    try:
        request = await to_thread.run_sync(call.gate.desk.status, given.request_id)
    except (UnknownRequest, Conflict, Forbidden) as error:
        raise Refusal("request_id", error.reason, error.how_to_fix) from error
    return await _outcome(call, Handled(request), given.wait_seconds)


async def withdraw(call: Call, given: RequestArguments) -> Answer:
    try:
        handled = await to_thread.run_sync(call.gate.desk.withdraw, call.caller, given.request_id)
    except (UnknownRequest, Conflict, Forbidden) as error:
        raise Refusal("request_id", error.reason, error.how_to_fix) from error
    return await _outcome(call, handled, 0)


async def self_audit(call: Call, _: Arguments) -> Answer:
    reply = await call.gate.publisher.self_audit()
    return Answer(reply["data"], reply["evidence_class"], reply.get("how_to_fix"))


TOOLS = (
    Tool(
        "uni_propose_change",
        Kind.HUMAN_GATED,
        "Propose a diff. If it passes every check and an operator approves it, a sandbox applies it and runs "
        "the launcher, and a tag and a signed receipt record the verdict. `landed` does not mean PASS: read "
        "`verdict`. Calling again with the same arguments attaches to the same request.",
        ProposeArguments,
        propose,
        changes_repository=True,
    ),
    Tool(
        "uni_check_change",
        Kind.READ_ONLY,
        "A dry run of uni_propose_change: every check and the trial apply. Nobody is asked; nothing runs.",
        ChangeArguments,
        check,
    ),
    Tool(
        "uni_repo_status",
        Kind.READ_ONLY,
        "Start here: HEAD, the limits, the protected paths, and an evidence bundle to fill in.",
        Arguments,
        repo_status,
    ),
    Tool(
        "approvals_pending", Kind.READ_ONLY, "List the requests that wait for a decision.", Arguments, pending
    ),
    Tool(
        "approvals_status",
        Kind.READ_ONLY,
        "Get a request's state or outcome, waiting up to wait_seconds for it to end.",
        StatusArguments,
        status,
    ),
    Tool(
        "uni_withdraw_change",
        Kind.UNGATED,
        "Take back a pending request of your own.",
        RequestArguments,
        withdraw,
    ),
    Tool("uni_self_audit", Kind.READ_ONLY, SELF_AUDIT_HELP, Arguments, self_audit),
)
