"""A run at a glance: its failed tests, and the end of each stream."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from markupsafe import Markup

from control_plane.console.terminal_colours import coloured_lines
from control_plane.gate.outputs import Outputs, RunName
from control_plane.record.format2 import Counts
from control_plane.record.report import Listing
from control_plane.state.request import Request
from control_plane.text import decode

STREAMS = ("stdout", "stderr")
_TAIL_LINES, _TAIL_BYTES, _MOST_FAILURES = 200, 20_000, 100


class Tail(NamedTuple):
    stream: str
    html: Markup
    lines: int  # Of the whole stream.


class Results(NamedTuple):
    tails: list[Tail]
    tests: Counts | None = None
    failures: tuple[tuple[str, str], ...] = ()  # The first few names, each with its message.


def results_of(outputs: Outputs, request: Request, run: RunName) -> Results:
    tails = live_results({stream: outputs.of(request, run, stream) for stream in STREAMS}).tails
    if not (tests := outputs.of(request, run, "tests")):
        return Results(tails)
    listing = Listing.read(tests)
    return Results(tails, listing.counts, tuple(islice(listing.failed.items(), _MOST_FAILURES)))


def live_results(streams: Mapping[str, bytes]) -> Results:
    return Results([_tail(stream, streams[stream]) for stream in STREAMS if streams.get(stream)])


def _tail(stream: str, data: bytes) -> Tail:
    data = data.removesuffix(b"\n")
    lines = decode(data[-_TAIL_BYTES:]).split("\n")
    is_first_cut = len(data) > _TAIL_BYTES and len(lines) > 1
    html = coloured_lines(line.removesuffix("\r") for line in lines[is_first_cut:][-_TAIL_LINES:])
    return Tail(stream, Markup("\n").join(html), data.count(b"\n") + 1)
