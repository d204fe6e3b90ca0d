"""A proof: what the tests show about one change. Its counts are public, and its names are not."""

from typing import Literal

from control_plane.record.format1 import Signed, Verdict
from control_plane.record.format2 import ProofCounts, ProofFacts
from control_plane.record.json_files import read_json
from control_plane.text import counted, sha256

Role = Literal[
    "change", "base", "base with the change's tests", "change with the base's tests", "hunk undone"
]


class Place(Signed):
    """A hunk, by its first changed line in the new file. A whole file's is 1."""

    path: str  # As `quote_path` gives it.
    line: int


class Doubt(Signed):
    test: str
    why: str


class ProofRun(Signed):
    role: Role
    tree: str
    verdict: Verdict


class Proof(Signed):
    state: Literal["waiting", "running", "done"] = "waiting"
    compared: bool = False
    turns_green: list[str] = []
    dropped: list[str] = []
    broken: list[str] = []
    renamed: dict[str, str] = {}  # Old name to new, for a test that was only renamed or moved.
    unsure: list[Doubt] = []
    hunks: int = 0
    unnoticed: list[Place] = []
    not_tried: list[Place] = []
    notes: list[str] = []  # What limits the whole of it.
    runs: list[ProofRun] = []

    @classmethod
    def read(cls, content: bytes) -> Proof:
        return read_json(cls, content, "The proof")

    @property
    def counts(self) -> ProofCounts:
        lists = ("turns_green", "dropped", "broken", "unsure", "unnoticed", "not_tried")
        return ProofCounts(
            compared=self.compared,
            finished=self.state == "done",
            hunks=self.hunks,
            **{name: len(getattr(self, name)) for name in lists},
        )

    def as_signed(self, content: bytes) -> ProofFacts:
        return ProofFacts(**dict(self.counts), sha256=sha256(content))


def summary_of(counts: ProofCounts) -> str:
    """Such as "6 tests turn green, none weakened, 1 of 4 hunks unnoticed"."""
    if not counts.compared:
        return "not tried" if counts.finished else "unfinished: nothing has been compared"
    green = counts.turns_green
    parts = [f"{counted(green, 'test') if green else 'no test'} turn{'' if green > 1 else 's'} green"]
    weakened = {"dropped": counts.dropped, "broken": counts.broken, "unsure": counts.unsure}
    parts += [f"{count:,} {noun}" for noun, count in weakened.items() if count] or ["none weakened"]
    if tried := counts.hunks - counts.not_tried:
        parts.append(f"{counts.unnoticed:,} of {counted(tried, 'hunk')} unnoticed")
    if counts.not_tried:
        parts.append(f"{counted(counts.not_tried, 'hunk')} not tried")
    return ", ".join(parts) + ("" if counts.finished else " (unfinished)")
