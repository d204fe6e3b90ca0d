"""What a signed-in operator can look at. Every method blocks.

Pages stay current by asking again, with the version that they have. No connection is held open, so any
number of tabs fit in a browser's six, and a revoked token or a stopping server has no stream to end.
"""

import shlex
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_args

from starlette.requests import Request as Call
from starlette.responses import Response

from control_plane.console.listing import cut_piece
from control_plane.console.painting import paint
from control_plane.console.reading import ROWS_AT_ONCE, Reading, openings, read_evidence, read_request
from control_plane.console.rendering import render
from control_plane.errors import GateError, Refusal
from control_plane.gate.gate import Gate
from control_plane.state.request import OPEN_STATES, Request, State, Verdict
from control_plane.state.requests import UnknownRequest
from control_plane.state.tokens import Caller
from control_plane.text import decode, sha256

_HISTORY_ROWS = 50
_READINGS_KEPT = 3
_ALL = -1  # As SQLite reads a limit.
_VERDICTS, _STATES = get_args(Verdict), get_args(State)


class Pages:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._reading = lru_cache(_READINGS_KEPT)(self._read)

    def inbox(self, _: Call, operator: Caller) -> Response:
        requests = self._open_requests()
        return render("inbox", operator=operator, requests=requests, version=_inbox_version(requests))

    def inbox_news(self, call: Call, _: Caller) -> Response:
        requests = self._open_requests()
        version = _inbox_version(requests)
        return _if_new(call, version, lambda: render("rows", requests=requests))

    def row(self, call: Call, _: Caller) -> Response:
        return render("rows", requests=[self._gate.requests.get(call.path_params["id"])])

    def history(self, call: Call, operator: Caller) -> Response:
        search, outcome, before = (
            call.query_params.get(key, "").strip() for key in ("search", "outcome", "before")
        )
        verdict, state = (outcome, "") if outcome in _VERDICTS else ("", outcome)
        found = self._gate.requests.history(_HISTORY_ROWS + 1, [state], verdict, search, before)
        return render(
            "history",
            operator=operator,
            requests=found[:_HISTORY_ROWS],
            has_older=len(found) > _HISTORY_ROWS,
            search=search,
            outcome=outcome,
            outcomes=_VERDICTS + _STATES,
        )

    def request(self, call: Call, operator: Caller) -> Response:
        request = self._gate.desk.status(call.path_params["id"])
        version, reading = self._version(request), self._reading(request.id)
        batch, documents = reading.batch(0, len(reading.files), 0), list(openings(reading.documents))
        paint([*(card.piece for card in batch.cards), *documents])
        standing = self._standing(request, operator)
        return render("request", **standing, version=version, batch=batch, documents=documents)

    def request_news(self, call: Call, operator: Caller) -> Response:
        request = self._gate.requests.get(call.path_params["id"])
        version = self._version(request)
        return _if_new(call, version, lambda: render("request_news", **self._standing(request, operator)))

    def names(self, call: Call, _: Caller) -> Response:
        return render("names", reading=self._reading(self._gate.requests.get(call.path_params["id"]).id))

    def files(self, call: Call, _: Caller) -> Response:
        request = self._gate.requests.get(call.path_params["id"])
        reading = self._reading(request.id)
        end = _number(call, "end", 0, len(reading.files))
        start = _number(call, "start", 0, end)
        batch = reading.batch(start, end, _number(call, "wanted", start, end))
        paint([card.piece for card in batch.cards])
        return render("files", request=request, reading=reading, batch=batch)

    def text(self, call: Call, _: Caller) -> Response:
        request, name = self._gate.requests.get(call.path_params["id"]), call.path_params["name"]
        texts = self._reading(request.id).texts
        text = texts.get(name) or read_evidence(self._gate.repository, request).get(name)
        if text is None:
            raise UnknownRequest("The request has no such text.", "Load its page again.")
        piece = cut_piece(text, _number(call, "start", 0, len(text.body)), ROWS_AT_ONCE)
        paint([piece])
        return render("piece", request=request, piece=piece)

    def _open_requests(self) -> list[Request]:
        return self._gate.requests.history(_ALL, OPEN_STATES)[::-1]

    def _read(self, request_id: str) -> Reading:
        requests = self._gate.requests
        request, payload = requests.get(request_id), requests.payload(request_id)
        return read_request(request, payload, self._gate.viewer.texts(request, payload))

    def _version(self, request: Request) -> str:
        summary, progress = self._gate.viewer.summary(request), self._gate.lander.progress.get(request.id)
        tip = self._gate.repository.tip(summary.branch)
        return sha256(repr((summary, progress and progress.output, tip)).encode())

    def _standing(self, request: Request, operator: Caller) -> dict[str, Any]:
        """The part of a request's page that changes with time."""
        repository, reading = self._gate.repository, self._reading(request.id)
        progress = self._gate.lander.progress.get(request.id)
        try:
            evidence, missing = read_evidence(repository, request), None
        except GateError as error:
            evidence, missing = {}, error
        return {
            "operator": operator,
            "request": request,
            "reading": reading,
            "facts": self._gate.viewer.detail(request, reading.payload),
            "command": shlex.join(request.change.command),
            "merges_by_itself": self._gate.config.branch.merge,
            "live_output": decode(progress.output) if progress else "",
            "evidence": [cut_piece(text, 0, 0) for text in evidence.values() if text.body],
            "missing_evidence": missing,
        }


def _inbox_version(requests: list[Request]) -> str:
    return sha256(repr([(request.id, request.state) for request in requests]).encode())


def _if_new(call: Call, version: str, answer: Callable[[], Response]) -> Response:
    response = Response(status_code=204) if call.query_params.get("version") == version else answer()
    response.headers["X-Version"] = version
    return response


def _number(call: Call, name: str, least: int, most: int) -> int:
    given = call.query_params.get(name, str(least))
    if not (given.isdecimal() and len(given) < 20 and least <= int(given) <= most):
        raise Refusal(name, f"`{name}` must be a number from {least} to {most}.", "Load the page again.")
    return int(given)
