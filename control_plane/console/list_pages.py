"""The pages that list requests: the inbox, the branch and the history. Every method blocks."""

from typing import Any, get_args

from starlette.requests import Request as Call
from starlette.responses import Response

from control_plane.console.answers import if_new, version_of
from control_plane.console.rendering import render
from control_plane.gate.gate import Gate
from control_plane.gate.views import Summary
from control_plane.state.history import Filters, MergeState
from control_plane.state.request import State, Verdict
from control_plane.state.tokens import Caller
from control_plane.web.input import read_input

_HISTORY_ROWS, _BRANCH_ROWS = 50, 20
_BLANK_FORM = dict.fromkeys(("search", "file", "proposer", "outcome", "merge", "since", "until"), "")
_VERDICTS, _STATES = get_args(Verdict), get_args(State)


class ListPages:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def inbox(self, _: Call, operator: Caller) -> Response:
        requests = self._open()
        return render("inbox", operator=operator, requests=requests, version=version_of(requests))

    def inbox_news(self, call: Call, _: Caller) -> Response:
        requests = self._open()
        return if_new(call, version_of(requests), lambda: render("rows", requests=requests))

    def row(self, call: Call, _: Caller) -> Response:
        request = self._gate.requests.get(call.path_params["id"])
        return render("rows", requests=[self._gate.viewer.summary(request)])

    def branch(self, _: Call, operator: Caller) -> Response:
        standing = self._branch()
        return render("branch", operator=operator, version=version_of(standing), **standing)

    def branch_news(self, call: Call, _: Caller) -> Response:
        standing = self._branch()
        return if_new(call, version_of(standing), lambda: render("branch_news", **standing))

    def history(self, call: Call, operator: Caller) -> Response:
        asked = {key: value.strip() for key, value in call.query_params.items() if value.strip()}
        before, outcome = asked.pop("before", ""), asked.get("outcome")
        by_outcome = {"verdict" if outcome in _VERDICTS else "state": outcome} if outcome else {}
        found = self._gate.history.find(read_input(Filters, asked | by_outcome), _HISTORY_ROWS, before)
        choices = {
            "outcome": _VERDICTS + _STATES,
            "merge": get_args(MergeState),
            "proposer": self._gate.history.proposers(),
        }
        requests = self._gate.viewer.summaries(found.requests)
        return render(
            "history",
            operator=operator,
            found=found,
            requests=requests,
            asked=_BLANK_FORM | asked,
            choices=choices,
        )

    def _open(self) -> list[Summary]:
        """Oldest first, until each is on the branch or has ended."""
        requests = self._gate.requests
        found = [*self._gate.desk.pending(), *requests.in_state("landing"), *requests.queued()]
        by_id = {each.id: each for each in sorted(found, key=lambda each: each.created_at)}
        return self._gate.viewer.summaries(by_id.values())

    def _branch(self) -> dict[str, Any]:
        gate = self._gate

        def landed(*states: MergeState) -> tuple[list[Summary], int]:
            found = gate.history.find(Filters(state="landed"), _BRANCH_ROWS, merges=states)
            return gate.viewer.summaries(found.requests), found.total

        queued = gate.viewer.summaries(gate.requests.queued())
        return {
            "branch": gate.config.branch.name or gate.repository.current_branch() or "HEAD",
            "tip": gate.tip(),
            "groups": {
                "queue": (queued, len(queued)),
                "stranded": landed("unmerged", "conflict", "failed"),
                "merged": landed("merged"),
            },
        }
