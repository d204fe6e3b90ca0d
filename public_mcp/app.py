"""The HTTP side: three paths, and the guard in front of the MCP transport."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from pydantic_core import from_json
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Router
from starlette.types import Message, Receive, Scope, Send

from public_mcp import http_errors
from public_mcp.folder import PublicFolder
from public_mcp.guard import Guard, Limits
from public_mcp.http_errors import HttpError
from public_mcp.metrics import Metrics
from public_mcp.server import build_server
from public_mcp.source import LOOPBACK, Network, Sources
from public_mcp.tools import TOOLS, Tool
from schemas.public_folder import LEDGER

_METHODS = {"/mcp": "POST", "/gates.ndjson": "GET", "/healthz": "GET"}


class PublicApp:
    def __init__(
        self,
        folder: PublicFolder,
        *,
        hosts: Sequence[str] = (),
        trusted_proxies: Sequence[Network] = LOOPBACK,
        limits: Limits | None = None,
        tools: Sequence[Tool] = TOOLS,
    ) -> None:
        self.metrics = Metrics()
        self._folder = folder
        self._sources = Sources(trusted_proxies)
        self._guard = Guard(folder, {tool.__name__ for tool in tools}, limits or Limits())
        self._mcp = StreamableHTTPSessionManager(
            build_server(folder, tools),
            json_response=True,
            stateless=True,
            security_settings=_security(hosts),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await Router(lifespan=lambda _: self._mcp.run())(scope, receive, send)
        path, allowed = scope["path"], _METHODS.get(scope["path"])
        peer = scope["client"][0] if scope["client"] else "0.0.0.0"  # None: it has already hung up.
        source = self._sources.identify(peer, scope["headers"])
        if scope["method"] != allowed:
            refusal = http_errors.wrong_method(allowed) if allowed else http_errors.UNKNOWN_PATH
            return await self._refuse(self._guard.other(source) or refusal, send)
        if path == "/mcp":
            return await self._serve_mcp(source, scope, receive, send)
        if path == "/gates.ndjson":
            return await self._serve_ledger(source, scope, receive, send)
        ok = self._folder.problem() is None
        return await JSONResponse({"ok": ok}, 200 if ok else 503)(scope, receive, send)

    async def _serve_mcp(self, source: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        body = await _read_body(scope, receive)
        if isinstance(body, HttpError):
            slow_down = self._guard.other(source)
            refusal = slow_down._replace(headers=slow_down.headers + body.headers) if slow_down else body
            return await self._refuse(refusal, send)
        try:
            message = from_json(body, allow_inf_nan=False, cache_strings=False)
        except ValueError:
            return await self._refuse(self._guard.other(source) or http_errors.NOT_JSON, send)
        if refused := self._guard.message(source, message):
            return await self._refuse(refused, send, message.get("id") if isinstance(message, dict) else None)
        self.metrics.served(message["params"]["name"] if message["method"] == "tools/call" else "other")
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._mcp.handle_request(scope, replay, send)

    async def _serve_ledger(self, source: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        ledger = self._folder.open(LEDGER)
        if ledger is None:
            return await self._refuse(self._guard.other(source) or http_errors.MISSING_LEDGER, send)
        with ledger:
            if refusal := self._guard.call(source):
                return await self._refuse(refusal, send)
            self.metrics.served("gates.ndjson")
            size = os.fstat(ledger.fileno()).st_size
            headers = {"content-length": str(size), "x-content-type-options": "nosniff"}
            response = StreamingResponse(_pieces(ledger), headers=headers, media_type="application/x-ndjson")
            return await response(scope, receive, send)

    async def _refuse(self, refusal: HttpError, send: Send, request_id: Any = None) -> None:
        self.metrics.refused(refusal.status)
        await refusal.send(send, request_id if type(request_id) in (str, int) else None)


async def _read_body(scope: Scope, receive: Receive) -> bytes | HttpError:
    for name, value in scope["headers"]:
        if name == b"content-length" and int(value) > http_errors.MAX_BODY_BYTES:
            return http_errors.TOO_LARGE
    body = b""
    try:
        async with asyncio.timeout(http_errors.BODY_SECONDS):
            while True:
                piece = await receive()
                body += bytes(piece.get("body", b""))
                if len(body) > http_errors.MAX_BODY_BYTES:
                    return http_errors.TOO_LARGE
                if not piece.get("more_body"):
                    return body
    except TimeoutError:
        return http_errors.TOO_SLOW


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(256 << 10), b"")


def _security(hosts: Sequence[str]) -> TransportSecuritySettings:
    names = ["127.0.0.1", "localhost", "[::1]", *hosts]
    allowed = [f"{name}{port}" for name in names for port in (":*", "")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in allowed]
    return TransportSecuritySettings(allowed_hosts=allowed, allowed_origins=origins)
