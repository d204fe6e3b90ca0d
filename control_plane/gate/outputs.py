"""What a request's runs printed and reported: its rehearsal, its landing, and a merge that failed."""

from dataclasses import dataclass
from typing import Literal

from control_plane.record.format1 import RECEIPT
from control_plane.record.format2 import TESTS
from control_plane.recording.known import KnownRecord
from control_plane.state.request import Request
from control_plane.state.runs import RunTable

RunName = Literal["rehearsal", "landing", "merge"]


def latest_run(request: Request) -> RunName:
    if request.merge and request.merge.state == "failed" and request.merge.run:
        return "merge"
    return "landing" if request.outcome else "rehearsal"


@dataclass
class Outputs:
    """A landing's come from the evidence ref, since anyone may edit the working tree's copies."""

    known: KnownRecord
    runs: RunTable

    def of(self, request: Request, run: RunName, part: str) -> bytes:
        """`part` is stdout, stderr or tests. Empty if there is none."""
        if run == "landing":
            return self._landing_file(request, TESTS if part == "tests" else part)
        holder = request.merge if run == "merge" else request.rehearsal
        return (self.runs.part(holder.run, part) if holder and holder.run else None) or b""

    def receipt(self, request: Request) -> bytes:
        return self._landing_file(request, RECEIPT)

    def _landing_file(self, request: Request, name: str) -> bytes:
        return self.known.landing_file(request.id, request.change.tag, name) if request.outcome else b""
