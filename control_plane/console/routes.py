"""The console's addresses, and what each one asks of the caller."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from anyio import to_thread
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from control_plane.console.pages import Pages
from control_plane.console.rendering import HEADERS, STATIC, render
from control_plane.console.sessions import SESSION_SECONDS, Sessions
from control_plane.errors import Forbidden, GateError
from control_plane.gate.gate import Gate
from control_plane.state.tokens import Caller
from control_plane.text import sha256
from control_plane.web.access import Unauthenticated, error_response, status_of
from control_plane.web.input import DecisionBody, read_input

_MAX_BODY = 1 << 16


class SignIn(BaseModel):
    token: str


def console_routes(gate: Gate) -> list[Route]:
    sessions, pages, url = Sessions(gate.tokens), Pages(gate), gate.config.server.url
    # Gates on two ports of one host share a cookie jar, so each has a name of its own.
    cookie_name = f"uni_gate_{sha256(gate.recorder.key.public_pem.encode())[:12]}"

    def cookie(request: Request) -> str:
        return request.cookies.get(cookie_name, "")

    def decider(request: Request) -> Caller:
        return sessions.decider(cookie(request), request.headers.get("x-session-key", ""))

    def page(path: str, show: Callable[[Request, Caller], Response]) -> Route:
        def answer(request: Request) -> Response:
            operator = None
            try:
                operator = sessions.reader(cookie(request))
                return show(request, operator)
            except Unauthenticated:
                # In place, so that no address to return to is ever passed around.
                return render("sign_in", 401, operator=None)
            except GateError as error:
                return render("error", status_of(error), operator=operator, error=error)

        return _route(path, lambda request: to_thread.run_sync(answer, request))

    def action(path: str, act: Callable[[Request, bytes], Response]) -> Route:
        async def answer(request: Request) -> Response:
            try:
                _require_own_origin(request, str(url) if url else None)
                return await to_thread.run_sync(act, request, await request.body())
            except GateError as error:
                return error_response(request, error)

        return _route(path, answer, "POST")

    def sign_in(request: Request, body: bytes) -> Response:
        session = sessions.start(read_input(SignIn, body).token)
        sessions.end(cookie(request))
        response = JSONResponse({"key": session.key})
        is_https = request.headers["origin"].startswith("https:")
        # Lax, since a link in a chat must arrive signed in. No GET decides anything.
        response.set_cookie(
            cookie_name, session.cookie, SESSION_SECONDS, secure=is_https, httponly=True, samesite="lax"
        )
        return response

    def sign_out(request: Request, _: bytes) -> Response:
        sessions.end(cookie(request))
        response = JSONResponse({})
        response.delete_cookie(cookie_name)
        return response

    def decide(request: Request, body: bytes) -> Response:
        operator, asked = decider(request), read_input(DecisionBody, body)
        approve = asked.decision == "approve"
        handled = gate.desk.decide(operator, request.path_params["id"], approve, asked.tree, asked.note)
        return JSONResponse({"state": handled.request.state})

    return [
        page("/", pages.inbox),
        page("/news", pages.inbox_news),
        page("/history", pages.history),
        page("/requests/{id}", pages.request),
        page("/requests/{id}/news", pages.request_news),
        page("/requests/{id}/row", pages.row),
        page("/requests/{id}/names", pages.names),
        page("/requests/{id}/files", pages.files),
        page("/requests/{id}/texts/{name}", pages.text),
        action("/requests/{id}/decision", decide),
        action("/sign-in", sign_in),
        action("/sign-out", sign_out),
        *map(_static, STATIC.iterdir()),
    ]


def _static(file: Path) -> Route:
    async def answer(_: Request) -> Response:
        return FileResponse(file)

    return _route(f"/static/{file.name}", answer)


def _route(path: str, answer: Callable[[Request], Awaitable[Response]], method: str = "GET") -> Route:
    async def with_headers(request: Request) -> Response:
        response = await answer(request)
        response.headers.update(HEADERS)
        return response

    return Route(path, with_headers, methods=[method], max_body_size=_MAX_BODY)


def _require_own_origin(request: Request, public_url: str | None) -> None:
    """The port counts too, which it does not for SameSite."""
    origin, host = request.headers.get("origin", ""), request.headers.get("host")
    if origin not in (f"http://{host}", f"https://{host}") and f"{origin}/" != public_url:
        raise Forbidden(
            "The call did not come from the console's own page.",
            "Behind a proxy, set server.url to the address in the browser.",
        )
