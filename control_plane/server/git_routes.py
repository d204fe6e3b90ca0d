"""`/git`: git's smart HTTP, with a token as the password."""

import tempfile
import zlib
from collections.abc import Awaitable, Callable
from typing import IO

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from control_plane.checks.proposal import Proposal
from control_plane.checks.target import served_refs
from control_plane.errors import GateError, Refusal, describe
from control_plane.gate.gate import Gate
from control_plane.server.answers import next_step
from control_plane.state.tokens import Caller, Role
from control_plane.text import visible
from control_plane.transport.fetching import advertise_for_fetch, answer_fetch
from control_plane.transport.pack_limits import too_large
from control_plane.transport.packets import FLUSH, malformed
from control_plane.transport.pushing import (
    Push,
    advertise_for_push,
    proposal_of,
    read_push,
    report,
    target_of,
)
from control_plane.web.access import Unauthenticated, gate_url, require_token, status_of
from control_plane.web.turns import CallsUnderWay

_FETCH, _PUSH = "git-upload-pack", "git-receive-pack"
_ROLES: dict[str, tuple[Role, ...]] = {
    _FETCH: ("agent", "operator", "reviewer"),
    _PUSH: ("agent", "operator"),
}
_LARGEST_LIST = 4 << 20  # Of a fetch's commits, or of a push's refs.
_CALLS_PER_TOKEN = 8
_NO_CACHE = {"Cache-Control": "no-cache"}
Handler = Callable[[Gate, Request, Caller, str], Awaitable[Response]]


def git_routes(gate: Gate) -> list[Route]:
    calls = CallsUnderWay(_CALLS_PER_TOKEN)
    return [
        Route("/git/info/refs", _Endpoint(gate, calls, _advertise, None), methods=["GET"]),
        Route(f"/git/{_FETCH}", _Endpoint(gate, calls, _fetch, _FETCH), methods=["POST"]),
        Route(f"/git/{_PUSH}", _Endpoint(gate, calls, _push, _PUSH), methods=["POST"]),
    ]


class _Endpoint:
    def __init__(self, gate: Gate, calls: CallsUnderWay, handle: Handler, service: str | None) -> None:
        self._gate, self._calls, self._handle, self._service = gate, calls, handle, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        service = self._service or request.query_params.get("service", "")
        try:
            if service not in _ROLES:
                raise malformed("only its smart form is served")
            # No form on another site can send this type, whatever password a browser has kept.
            if self._service and request.headers.get("content-type") != f"application/x-{service}-request":
                raise malformed("the content type is wrong")
            caller = await to_thread.run_sync(
                lambda: require_token(request, self._gate.tokens, *_ROLES[service], as_password=True)
            )
            with self._calls.one_more(caller):
                await (await self._handle(self._gate, request, caller, service))(scope, receive, send)
        except GateError as error:
            challenge = (
                {"WWW-Authenticate": 'Basic realm="uni-gate"'} if isinstance(error, Unauthenticated) else {}
            )
            text = visible(f"{describe(error)}\n")  # Git shows plain text as the remote's words.
            await PlainTextResponse(text, status_of(error), challenge)(scope, receive, send)


async def _advertise(gate: Gate, _: Request, __: Caller, service: str) -> Response:
    advertise = advertise_for_fetch if service == _FETCH else advertise_for_push
    content = await to_thread.run_sync(lambda: advertise(served_refs(gate.repository, gate.config)))
    return Response(content, headers=_NO_CACHE, media_type=f"application/x-{service}-advertisement")


async def _fetch(gate: Gate, request: Request, _: Caller, service: str) -> Response:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _LARGEST_LIST:
            raise malformed("the request is too long")
    try:
        is_packed = request.headers.get("content-encoding") == "gzip"
        asked = zlib.decompressobj(wbits=31).decompress(body, _LARGEST_LIST) if is_packed else bytes(body)
    except zlib.error as error:
        raise malformed("the request is not gzip") from error
    answer = await to_thread.run_sync(lambda: answer_fetch(served_refs(gate.repository, gate.config), asked))
    return StreamingResponse(answer, headers=_NO_CACHE, media_type=f"application/x-{service}-result")


async def _push(gate: Gate, request: Request, caller: Caller, service: str) -> Response:
    limit, size = gate.config.diff.max_push_bytes, 0
    with tempfile.SpooledTemporaryFile(1 << 20, dir=str(gate.repository.store.git_dir)) as body:
        # Git reads no answer until it has sent everything, so the excess is heard out and dropped.
        async for piece in request.stream():
            if size <= limit:
                await to_thread.run_sync(body.write, piece)
            size += len(piece)
        body.seek(0)
        start = await to_thread.run_sync(body.read, _LARGEST_LIST)
        content = b""
        if start != FLUSH:  # Before a long push, git tries its password on an empty one.
            push = read_push(start)
            content = await _answer_push(
                gate, caller, push, body if size <= limit else None, gate_url(request, gate.config.server)
            )
    return Response(content, headers=_NO_CACHE, media_type=f"application/x-{service}-result")


async def _answer_push(gate: Gate, caller: Caller, push: Push, body: IO[bytes] | None, url: str) -> bytes:
    def proposal() -> Proposal:
        served = served_refs(gate.repository, gate.config)
        target_of(push, served)
        gate.intake.require_allowance(caller.name)
        if body is None:
            raise too_large("bytes", gate.config.diff.max_push_bytes)
        body.seek(push.pack_at)
        return proposal_of(caller.name, push, body.read(), served, gate.config)

    try:
        handled = await gate.file(proposal)
    except GateError as error:
        if isinstance(error, Refusal):
            await to_thread.run_sync(gate.note_refusal, caller, error)
        return report(push, [error.reason, error.how_to_fix], error.reason)
    summary = await to_thread.run_sync(gate.viewer.summary, handled.request)
    said = [
        f"Request {summary.request_id} is {summary.state}: {summary.title}",
        f"  {url}/requests/{summary.request_id}",
    ]
    said += filter(
        None,
        [summary.supersedes and f"It supersedes {summary.supersedes}.", summary.note, next_step(summary)],
    )
    is_turned_down = summary.state in ("denied", "superseded")
    return report(
        push,
        said,
        f"This very change was pushed before, and was {summary.state}." if is_turned_down else None,
    )
