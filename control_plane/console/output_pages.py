"""One stream of one run, whole: to page through, to search and to download. Every method blocks."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import cast, get_args

from starlette.requests import Request as Call
from starlette.responses import Response

from control_plane.console.answers import number_in
from control_plane.console.listing import Text, cut_piece, start_of_last_rows, start_of_line
from control_plane.console.rendering import render
from control_plane.console.results import STREAMS
from control_plane.console.terminal_colours import coloured_lines, without_colours
from control_plane.gate.gate import Gate
from control_plane.gate.outputs import RunName
from control_plane.state.request import Request
from control_plane.state.requests import UnknownRequest
from control_plane.state.tokens import Caller
from control_plane.text import decode

_ROWS, _ROWS_ABOVE, _MOST_HITS, _AROUND_A_HIT = 1000, 20, 200, 100


class OutputPages:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def page(self, call: Call, operator: Caller) -> Response:
        request, data = self._stream(call)
        text, asked = Text("", "", decode(data)), call.query_params
        lines, search = text.lines_from(), asked.get("search", "")
        line = min(number_in(call, "line", 0, 1 << 40), lines)
        if line:
            start = start_of_line(text, line, _ROWS_ABOVE, _ROWS)
        elif "start" in asked:
            start = number_in(call, "start", 0, len(text.body))
        else:
            start = start_of_last_rows(
                text, number_in(call, "end", 0, len(text.body)) or len(text.body), _ROWS
            )
        piece = cut_piece(text, start, _ROWS)
        for row, html in zip(piece.rows, coloured_lines(row.text for row in piece.rows), strict=True):
            row.html = html
        hits = list(islice(_hits(text.body, search), _MOST_HITS + 1)) if search else []
        shown = {"piece": piece, "start": start, "line": line, "lines": lines, "search": search}
        found = {"hits": hits[:_MOST_HITS], "has_more_hits": len(hits) > _MOST_HITS}
        return render("output", operator=operator, request=request, **shown, **found, **call.path_params)

    def download(self, call: Call, _: Caller) -> Response:
        request, data = self._stream(call)
        name = f"{request.id[:8]}-{call.path_params['run']}-{call.path_params['stream']}.txt"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(data, headers=headers, media_type="application/octet-stream")

    def _stream(self, call: Call) -> tuple[Request, bytes]:
        run, stream = call.path_params["run"], call.path_params["stream"]
        if run not in get_args(RunName) or stream not in STREAMS:
            raise UnknownRequest("The request has no such output.", "Load its page again.")
        request = self._gate.requests.get(call.path_params["id"])
        return request, self._gate.outputs.of(request, cast(RunName, run), stream)


def _hits(body: str, search: str) -> Iterator[tuple[int, str]]:
    """Each line that holds `search`, with its number. Case and colours are ignored."""
    plain, pattern, number, start = without_colours(body), re.compile(re.escape(search), re.IGNORECASE), 1, 0
    while found := pattern.search(plain, start):
        number += plain.count("\n", start, found.start())
        first = max(plain.rfind("\n", start, found.start()) + 1, start, found.start() - _AROUND_A_HIT)
        start = plain.find("\n", found.start()) + 1 or len(plain)
        yield number, plain[first : min(start, found.end() + _AROUND_A_HIT)].rstrip("\r\n")
        number += 1
