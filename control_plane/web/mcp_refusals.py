"""Refusals at the MCP endpoint, in the form that a client passes on to its user."""

from contextlib import aclosing, suppress

from mcp_types import INVALID_REQUEST
from pydantic import BaseModel, StrictInt, StrictStr, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from control_plane.errors import GateError

_MOST_READ = 1 << 16  # Of a stranger's body. Any handshake fits.


class _Call(BaseModel):
    id: StrictInt | StrictStr | None = None


def too_large(max_diff: int) -> Response:
    message = f"The call is too large: a diff may have {max_diff:,} bytes. Split the change."
    return _error(413, None, message, {"failed_field": "diff"})


async def bad_token(request: Request, error: GateError) -> Response:
    """Not 401 or 403: clients take those as a call to sign in by OAuth, and hide the reason."""
    how_to_fix = (
        "Put a token from `uni-gate token add NAME --role agent` in UNI_GATE_AGENT_TOKEN, "
        "and start the client again. `uni-gate connect CLIENT` prints the settings that send it "
        "as `Authorization: Bearer TOKEN`."
    )
    data = {"failed_field": "token", "reason": error.reason, "how_to_fix": how_to_fix}
    return _error(400, await _id_of(request), f"{error.reason} {how_to_fix}", data)


async def _id_of(request: Request) -> int | str | None:
    """A client drops an error that does not name its call."""
    body = bytearray()
    with suppress(ValidationError, ClientDisconnect):
        async with aclosing(request.stream()) as pieces:
            async for piece in pieces:
                body += piece
                if len(body) > _MOST_READ:
                    return None
        return _Call.model_validate_json(body).id
    return None


def _error(status: int, call: int | str | None, message: str, data: dict[str, str]) -> Response:
    error = {"code": INVALID_REQUEST, "message": message, "data": data}
    return JSONResponse({"jsonrpc": "2.0", "id": call, "error": error}, status)
