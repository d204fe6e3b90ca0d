"""The console's addresses, and what each one asks of the caller."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from anyio import to_thread
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from control_plane.config.gate import ServerConfig
from control_plane.console.list_pages import ListPages
from control_plane.console.output_pages import OutputPages
from control_plane.console.rendering import HEADERS, STATIC, render
from control_plane.console.request_pages import RequestPages
from control_plane.console.sessions import NEVER_SIGNED_IN, SESSION_SECONDS, Sessions
from control_plane.errors import Forbidden, GateError
from control_plane.gate.gate import Gate
from control_plane.state.request import Request as GateRequest
from control_plane.state.requests import UnknownRequest
from control_plane.state.tokens import Caller
from control_plane.text import sha256
from control_plane.web.access import Unauthenticated, error_response, status_of
from control_plane.web.input import DecisionBody, read_input

_MAX_BODY = 1 << 16


class SignIn(BaseModel):
    token: str


def require_bare_url(config: ServerConfig) -> None:
    url = config.url
    if url and (url.path not in (None, "/") or url.query or url.fragment or url.username):
        raise GateError(
            "`server.url` has more than a scheme, a host and a port, but the gate serves only at a root.",
            "Give the gate a host name or a port of its own, such as https://gate.example.org.",
        )


def unknown_address(request: Request, error: Exception) -> Response:
    """A page for a browser, and JSON for a program."""
    assert isinstance(error, HTTPException)
    unknown = UnknownRequest("The gate has nothing at this address.", "Check it for a slip.")
    if "text/html" not in request.headers.get("accept", ""):
        return error_response(request, unknown)
    response = render("error", error.status_code, operator=None, error=unknown)
    response.headers.update(HEADERS)
    return response


def console_routes(gate: Gate) -> list[Route]:
    sessions, url = Sessions(gate.tokens), gate.config.server.url
    lists, pages, outputs = ListPages(gate), RequestPages(gate), OutputPages(gate)
    # Gates on two ports of one host share a cookie jar, so each has a name of its own.
    cookie_name = f"uni_gate_{sha256(gate.recorder.key.public_pem.encode())[:12]}"

    def cookie(request: Request) -> str:
        return request.cookies.get(cookie_name, "")

    def decider(request: Request) -> Caller:
        key, shown_name = (request.headers.get(name, "") for name in ("x-session-key", "x-operator"))
        return sessions.decider(cookie(request), key, shown_name)

    def page(path: str, show: Callable[[Request, Caller], Response]) -> Route:
        def answer(request: Request) -> Response:
            operator = None
            try:
                operator = sessions.reader(cookie(request))
                response = show(request, operator)
                response.headers["X-Operator"] = operator.name
                return response
            except Unauthenticated as error:
                # In place, so that no address to return to is ever passed around.
                return render(
                    "sign_in", 401, operator=None, error=error if error.reason != NEVER_SIGNED_IN else None
                )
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

    def acting(act: Callable[[Caller, GateRequest], object]) -> Callable[[Request, bytes], Response]:
        def answer(request: Request, _: bytes) -> Response:
            act(decider(request), gate.desk.status(request.path_params["id"]))
            return JSONResponse({})

        return answer

    return [
        page("/", lists.inbox),
        page("/news", lists.inbox_news),
        page("/pulse", lambda *_: Response(status_code=204)),
        page("/branch", lists.branch),
        page("/branch/news", lists.branch_news),
        page("/history", lists.history),
        page("/requests/{id}", pages.request),
        page("/requests/{id}/news", pages.news),
        page("/requests/{id}/row", lists.row),
        page("/requests/{id}/names", pages.names),
        page("/requests/{id}/files", pages.files),
        page("/requests/{id}/files/{number:int}/context", pages.context),
        page("/requests/{id}/files/{number:int}/image/{side}", pages.image),
        page("/requests/{id}/texts/{name}", pages.text),
        page("/requests/{id}/output/{run}/{stream}", outputs.page),
        page("/requests/{id}/output/{run}/{stream}/download", outputs.download),
        action("/requests/{id}/decision", decide),
        action("/requests/{id}/merge", acting(gate.merges.enqueue)),
        action("/requests/{id}/rerun", acting(gate.rehearser.rerun)),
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
