"""What the pages share: numbers from an address, and answering a page that asks for news.

Pages stay current by asking again, with the version that they have. No connection is held open, so any
number of tabs fit in a browser's six, and a revoked token or a stopping server has no stream to end.
"""

from collections.abc import Callable

from starlette.requests import Request as Call
from starlette.responses import Response

from control_plane.errors import Refusal
from control_plane.text import sha256


def version_of(*shown: object) -> str:
    return sha256(repr(shown).encode())


def if_new(call: Call, version: str, answer: Callable[[], Response]) -> Response:
    response = Response(status_code=204) if call.query_params.get("version") == version else answer()
    response.headers["X-Version"] = version
    return response


def number_in(call: Call, name: str, least: int, most: int) -> int:
    given = call.query_params.get(name) or str(least)
    if not (given.isdecimal() and len(given) < 20 and least <= int(given) <= most):
        raise Refusal(name, f"`{name}` must be a number from {least:,} to {most:,}.", "Load the page again.")
    return int(given)
