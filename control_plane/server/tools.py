"""The operator MCP's tools. Each is declared once, at the end, with its kind, its roles and its help."""

import time
from collections.abc import Callable

from anyio import to_thread

from control_plane.checks.proposal import Papers, Proposal, default_papers, tidy_path
from control_plane.config.load import Config
from control_plane.diffs.reader import read_diff
from control_plane.errors import Forbidden, Refusal
from control_plane.gate.events import Handled
from control_plane.gate.views import Summary
from control_plane.publishing.status import self_audit_help
from control_plane.server import arguments
from control_plane.server.answers import answer_about
from control_plane.server.guidance import repository_status
from control_plane.server.pages import check_page, pending_page
from control_plane.server.parts import read_part
from control_plane.server.registry import Answer, Arguments, Call, Kind, Tool
from control_plane.state.requests import Conflict, UnknownRequest
from control_plane.state.tokens import Role

_PROPOSERS: tuple[Role, ...] = ("agent", "operator")
_EVERYONE: tuple[Role, ...] = (*_PROPOSERS, "reviewer")


def _with_papers(call: Call, given: arguments.ChangeArguments) -> Proposal:
    return Proposal(
        call.caller.name,
        read_diff(given.diff, call.gate.config.diff),
        tidy_path(given.spec_path),
        tidy_path(given.red_launcher_path),
        Papers(tidy_path(given.review_verdict_path), given.evidence_bundle),
        given.title,
        given.description,
        given.supersedes or None,
    )


async def _about_a_request[T](work: Callable[[], T]) -> T:
    try:
        return await to_thread.run_sync(work)
    except (UnknownRequest, Conflict, Forbidden) as error:
        raise Refusal("request_id", error.reason, error.how_to_fix) from error


async def _outcome(call: Call, handled: Handled, seconds: float) -> Answer:
    allowed = max(0, call.deadline - time.monotonic())
    async for summary in call.gate.follow(handled.request.id, min(seconds, allowed)):
        if news := _progress(summary):
            await call.report_progress(f"Request {summary.request_id} {news}.")
    return answer_about(summary, call.caller, handled.audit_id)


def _progress(summary: Summary) -> str | None:
    if summary.state == "pending":
        is_testing = summary.rehearsal and summary.rehearsal.state != "done"
        return "is being tested" if is_testing else "waits for the operator"
    if summary.state == "landing":
        return "was approved, and is landing"
    return "has landed, and waits to be merged" if summary.merge.state == "queued" else None


async def _file(call: Call, make_proposal: Callable[[], Proposal], seconds: float) -> Answer:
    return await _outcome(call, await call.gate.file(make_proposal), seconds)


async def propose(call: Call, given: arguments.ProposeArguments) -> Answer:
    return await _file(call, lambda: _with_papers(call, given), given.wait_seconds)


async def submit(call: Call, given: arguments.SubmitArguments) -> Answer:
    def proposal() -> Proposal:
        return Proposal(
            call.caller.name,
            read_diff(given.diff, call.gate.config.diff),
            *default_papers(call.gate.config.branch, given.spec_path, given.red_launcher_path),
            papers=None,
            title=given.title,
            description=given.description,
            supersedes=given.supersedes or None,
            branch=given.branch or None,
            base=given.base or None,
        )

    return await _file(call, proposal, given.wait_seconds)


async def check(call: Call, given: arguments.CheckArguments) -> Answer:
    request, payload = await call.gate.checking(lambda: call.gate.intake.check(_with_papers(call, given)))
    return Answer(check_page(request, payload.contents, given))


async def repo_status(call: Call, _: Arguments) -> Answer:
    return Answer(await to_thread.run_sync(repository_status, call))


async def pending(call: Call, given: arguments.PageArguments) -> Answer:
    return Answer(await to_thread.run_sync(pending_page, call.gate, given))


async def status(call: Call, given: arguments.StatusArguments) -> Answer:
    request = await _about_a_request(lambda: call.gate.desk.status(given.request_id))
    return await _outcome(call, Handled(request), given.wait_seconds)


async def read(call: Call, given: arguments.ReadArguments) -> Answer:
    gate = call.gate
    return Answer(
        await _about_a_request(
            lambda: read_part(
                gate, call.caller, gate.requests.get(given.request_id), given.part, given.offset
            )
        )
    )


async def review(call: Call, given: arguments.ReviewArguments) -> Answer:
    request, audit_id = await _about_a_request(
        lambda: call.gate.desk.review(call.caller, given.request_id, given.tree, given.verdict, given.text)
    )
    data = {"request_id": request.id, "state": request.state, "tree": given.tree, "verdict": given.verdict}
    return Answer(data, audit_id=audit_id)


async def withdraw(call: Call, given: arguments.RequestArguments) -> Answer:
    return await _outcome(
        call, await _about_a_request(lambda: call.gate.desk.withdraw(call.caller, given.request_id)), 0
    )


async def self_audit(call: Call, _: Arguments) -> Answer:
    reply = await call.gate.publisher.self_audit()
    return Answer(reply["data"], reply["evidence_class"], reply.get("how_to_fix"))


def declare_tools(config: Config) -> list[Tool]:
    submitting = Tool(
        "uni_submit_change",
        Kind.HUMAN_GATED,
        _PROPOSERS,
        "Submit a change as a diff with a title. It does what `git push` does. An operator must approve it. "
        "It is on the branch only once `merge.state` is `merged`; until then, `how_to_fix` says what to do.",
        arguments.SubmitArguments,
        submit,
        changes_repository=True,
    )
    return [
        Tool(
            "uni_propose_change",
            Kind.HUMAN_GATED,
            _PROPOSERS,
            "Propose a diff with its own spec, launcher, review file and bundle. "
            "If an operator approves it, a "
            "sandbox runs the launcher, and a tag and a signed receipt record the verdict. "
            "`landed` means neither "
            "PASS nor merged: read `verdict` and `merge.state`. "
            "The same call again attaches to the same request.",
            arguments.ProposeArguments,
            propose,
            changes_repository=True,
        ),
        *([submitting] if config.branch.launcher else []),
        Tool(
            "uni_check_change",
            Kind.READ_ONLY,
            _PROPOSERS,
            "A dry run of uni_propose_change: every check and the trial apply. Nobody is asked; "
            "nothing runs. It gives the flags and then the files, a page at a time.",
            arguments.CheckArguments,
            check,
        ),
        Tool(
            "uni_repo_status",
            Kind.READ_ONLY,
            _EVERYONE,
            "Start here: the steps to follow, the branch and its tip, the limits and the protected paths.",
            arguments.SizedArguments,
            repo_status,
        ),
        Tool(
            "approvals_pending",
            Kind.READ_ONLY,
            _EVERYONE,
            "List the requests that wait for a decision, oldest first, a page at a time.",
            arguments.PageArguments,
            pending,
        ),
        Tool(
            "approvals_status",
            Kind.READ_ONLY,
            _EVERYONE,
            "Get where a request stands. It waits up to wait_seconds for something to do, or for the merge.",
            arguments.StatusArguments,
            status,
        ),
        Tool(
            "uni_read_change",
            Kind.READ_ONLY,
            _EVERYONE,
            "Read one part of a request, such as its diff or all of its launcher's output, a page at a time.",
            arguments.ReadArguments,
            read,
        ),
        Tool(
            "uni_review_change",
            Kind.UNGATED,
            ("reviewer",),
            "For a reviewer's token: sign or reject a pending request. An operator must still approve it.",
            arguments.ReviewArguments,
            review,
        ),
        Tool(
            "uni_withdraw_change",
            Kind.UNGATED,
            _PROPOSERS,
            "Take back a pending request of your own.",
            arguments.RequestArguments,
            withdraw,
        ),
        Tool(
            "uni_self_audit",
            Kind.READ_ONLY,
            _EVERYONE,
            self_audit_help(config.status),
            arguments.SizedArguments,
            self_audit,
        ),
    ]
