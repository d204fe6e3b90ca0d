"""The control plane's one ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from control_plane.config.section import MIB
from control_plane.console.routes import console_routes, unknown_address
from control_plane.errors import GateError
from control_plane.gate.gate import Gate
from control_plane.server.api import api_routes
from control_plane.server.git_routes import git_routes
from control_plane.server.operator_mcp import build_mcp
from control_plane.server.tools import declare_tools
from control_plane.web.access import GuardedMcp, KnownHostsOnly, error_response, host_rules, require_token

_WORST_JSON_GROWTH = 6  # One control character becomes \u0000.


def build_app(gate: Gate, host: str) -> ASGIApp:
    server, max_diff = gate.config.server, gate.config.diff.max_bytes
    rules = host_rules([host, *server.allowed_hosts, *([server.url.host or host] if server.url else [])])
    max_body = _WORST_JSON_GROWTH * max(max_diff, 3 * MIB) + MIB
    sessions = StreamableHTTPSessionManager(
        build_mcp(gate, declare_tools(gate.config)),
        stateless=True,
        security_settings=rules,
        max_request_body_size=max_body,
    )

    async def health(_: Request) -> Response:
        return JSONResponse({"ok": True})

    def metrics(request: Request) -> Response:
        require_token(request, gate.tokens, "metrics", "operator")
        return Response(generate_latest(gate.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with sessions.run():
            housekeeping = asyncio.create_task(gate.keep_house())
            yield
            housekeeping.cancel()

    routes = [
        Route("/prod-mcp", GuardedMcp(sessions.handle_request, gate.tokens, max_body, max_diff)),
        Route("/healthz", health),
        Route("/metrics", metrics),
        *api_routes(gate),
        *(git_routes(gate) if gate.config.branch.launcher else []),
        *console_routes(gate),
    ]
    return KnownHostsOnly(
        Starlette(
            routes=routes,
            lifespan=lifespan,
            exception_handlers={GateError: error_response, 404: unknown_address},
        ),
        rules,
    )
