"""Who may reach what: host names, bearer tokens and roles. Errors become JSON here too."""

import base64
from collections.abc import Collection
from contextlib import suppress

from anyio import to_thread
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from control_plane.config.gate import ServerConfig
from control_plane.errors import Forbidden, GateError, Refusal
from control_plane.state.requests import Conflict, UnknownRequest
from control_plane.state.tokens import Caller, Role, Tokens
from control_plane.web import mcp_refusals
from control_plane.web.agent_programs import is_agent_program
from control_plane.web.turns import CallsUnderWay, TooManyCalls


class Unauthenticated(GateError):
    pass


_STATUS = {
    Refusal: 400,
    Unauthenticated: 401,
    Forbidden: 403,
    UnknownRequest: 404,
    Conflict: 409,
    TooManyCalls: 429,
}
_MCP_CALLS_PER_TOKEN = 220  # Above the 200 requests that an agent may have pending, and wait on.


def status_of(error: GateError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 503)


def error_response(_: Request, error: Exception) -> Response:
    assert isinstance(error, GateError)
    challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else None
    return JSONResponse({"reason": error.reason, "how_to_fix": error.how_to_fix}, status_of(error), challenge)


def require_token(request: Request, tokens: Tokens, *roles: Role, as_password: bool = False) -> Caller:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if as_password and scheme.lower() == "basic":
        scheme, token = "bearer", _password_in(token)
    caller = tokens.holder_of(token.strip()) if scheme.lower() == "bearer" else None
    if caller is None:
        raise Unauthenticated(
            "The token is missing, unknown or revoked.",
            f"{'Give it as the password' if as_password else 'Send `Authorization: Bearer TOKEN`'}. "
            "`uni-gate token add` makes a token.",
        )
    if caller.role not in roles:
        raise Forbidden(
            f"A token with the role {caller.role} may not do this.",
            f"Use a token with the role {' or '.join(roles)}.",
        )
    return caller


def _password_in(credentials: str) -> str:
    with suppress(ValueError):
        user, _, password = base64.b64decode(credentials).decode().partition(":")
        return password or user
    return ""


def gate_url(request: Request, config: ServerConfig) -> str:
    """The address by which the caller reached the gate. Only the config knows if a proxy added TLS."""
    if config.url and config.url.host == request.url.hostname:
        return str(config.url).rstrip("/")
    return f"http://{request.url.netloc}"


class GuardedMcp:
    """Lets through only agents, reviewers and operators, and tells the tools who is calling."""

    def __init__(self, app: ASGIApp, tokens: Tokens, max_body: int, max_diff: int) -> None:
        self._app, self._tokens, self._max_body, self._max_diff = app, tokens, max_body, max_diff
        self._calls = CallsUnderWay(_MCP_CALLS_PER_TOKEN)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            scope["caller"] = await to_thread.run_sync(
                require_token, request, self._tokens, "agent", "operator", "reviewer"
            )
        except (Unauthenticated, Forbidden) as error:
            if request.method != "POST" or not is_agent_program(request):
                raise
            return await (await mcp_refusals.bad_token(request, error))(scope, receive, send)
        if int(request.headers.get("content-length", 0)) > self._max_body:
            return await mcp_refusals.too_large(self._max_diff)(scope, receive, send)
        with self._calls.one_more(scope["caller"]):
            return await self._app(scope, receive, send)


def host_rules(hosts: Collection[str]) -> TransportSecuritySettings:
    names = {"127.0.0.1", "localhost", "[::1]", *hosts}
    allowed = [name + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in allowed]
    return TransportSecuritySettings(allowed_hosts=allowed, allowed_origins=origins)


class KnownHostsOnly:
    """Keeps a web page on another site, or a rebound name, from reaching any part of the gate."""

    def __init__(self, app: ASGIApp, rules: TransportSecuritySettings) -> None:
        self._app, self._rules = app, TransportSecurityMiddleware(rules)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        checked = scope["type"] == "http" and scope["path"] != "/healthz"
        if checked and (refusal := await self._rules.validate_request(Request(scope))):
            advice = {
                "reason": "The request's Host or Origin is not one that the gate answers to.",
                "how_to_fix": "Add the name to server.allowed_hosts in the config.",
            }
            app = JSONResponse(advice, refusal.status_code)
        await app(scope, receive, send)
