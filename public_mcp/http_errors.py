"""HTTP refusals. Their bodies are JSON-RPC errors, so that an MCP client can show the reason."""

import math
from typing import NamedTuple

from pydantic_core import to_json
from starlette.types import Send

from public_mcp.tools import NO_LEDGER, NO_SUCH_BUNDLE

MAX_BODY_BYTES = 16 << 10
BODY_SECONDS = 3
_CLOSE = ((b"connection", b"close"),)  # The rest of the body is never read.


class HttpError(NamedTuple):
    status: int
    code: int
    message: str
    headers: tuple[tuple[bytes, bytes], ...] = ()

    async def send(self, send: Send, request_id: str | int | None = None) -> None:
        body = to_json(
            {"jsonrpc": "2.0", "id": request_id, "error": {"code": self.code, "message": self.message}}
        )
        headers = [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(body)),
            *self.headers,
        ]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": body})


NOT_JSON = HttpError(400, -32700, "The body is not valid JSON in UTF-8.")
NOT_ONE_MESSAGE = HttpError(400, -32600, "Send one JSON-RPC request or notification. Batches are not served.")
FORBIDDEN_BUNDLE = HttpError(403, -32602, NO_SUCH_BUNDLE)
UNKNOWN_TOOL = HttpError(404, -32602, "No such tool. This server only reads: tools/list gives its tools.")
UNKNOWN_PATH = HttpError(
    404, -32600, "This server has POST /mcp, GET /gates.ndjson and GET /healthz.", _CLOSE
)
MISSING_LEDGER = HttpError(404, -32600, NO_LEDGER)
TOO_SLOW = HttpError(408, -32600, f"The body did not arrive within {BODY_SECONDS} s.", _CLOSE)
TOO_LARGE = HttpError(413, -32600, f"The body is larger than {MAX_BODY_BYTES:,} bytes.", _CLOSE)


def wrong_method(allowed: str) -> HttpError:
    return HttpError(405, -32600, f"This path takes only {allowed}.", ((b"allow", allowed.encode()),))


def too_soon(wait: float) -> HttpError:
    seconds = math.ceil(wait)
    return HttpError(
        429, -32000, f"Too many requests. Retry in {seconds} s.", ((b"retry-after", b"%d" % seconds),)
    )
