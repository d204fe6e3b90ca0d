"""All that there is to read in one request, and which part of it a page opens with."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from control_plane.console.listing import Piece, Text, cut_piece
from control_plane.diffs.changed_files import ChangedFile, split_diff
from control_plane.gate.views import Texts
from control_plane.state.request import Flag, Payload, Request
from control_plane.text import quote_path

FILES_AT_ONCE = 50
ROWS_AT_ONCE = 1500
_LONGEST_UNFOLDED = 400
_PREVIEW_ROWS = 30


class Card(NamedTuple):
    number: int
    file: ChangedFile
    piece: Piece


class FoldedFiles(NamedTuple):
    start: int
    end: int
    lines: int


class Batch(NamedTuple):
    before: FoldedFiles | None
    cards: list[Card]
    after: FoldedFiles | None


@dataclass(frozen=True)
class Reading:
    payload: Payload
    files: list[ChangedFile]  # The flagged ones first.
    documents: list[Text]
    texts: dict[str, Text]  # Files by their number, and documents.
    flags_by_path: dict[str, list[str]]
    numbers: dict[str, int]
    digests: dict[str, str | None]

    def batch(self, start: int, end: int, wanted: int) -> Batch:
        """Of the files from `start` to `end`, those around `wanted`. The others stay folded."""
        first = max(start, wanted - wanted % FILES_AT_ONCE)
        last = min(end, first + FILES_AT_ONCE)
        pieces = openings(self.texts[str(number)] for number in range(first, last))
        cards = [Card(number, self.files[number], piece) for number, piece in enumerate(pieces, first)]
        return Batch(self._folded(start, first), cards, self._folded(last, end))

    def _folded(self, start: int, end: int) -> FoldedFiles | None:
        lines = sum(file.hunks.count("\n") for file in self.files[start:end])
        return FoldedFiles(start, end, lines) if start < end else None

    def flag_groups(self) -> dict[str, dict[str, list[Flag]]]:
        """By kind and message, the most serious first."""
        groups: dict[str, dict[str, list[Flag]]] = {}
        for flag in self.payload.contents.flags:
            groups.setdefault(flag.kind, {}).setdefault(flag.message, []).append(flag)
        return groups

    def link_to(self, path: str, line: int | None = None) -> str:
        return f"#file-{self.numbers.get(path, 0)}" + (f"-line-{line}" if line else "")

    def totals(self) -> Counter[str]:
        totals = Counter(file.change for file in self.files)
        totals["binary"] = sum(file.is_binary for file in self.files)
        totals["lines added"] = sum(file.added for file in self.files)
        totals["lines removed"] = sum(file.removed for file in self.files)
        return totals


def read_request(request: Request, payload: Payload, texts: Texts) -> Reading:
    change = request.change
    flags: dict[str, list[str]] = {}
    for flag in payload.contents.flags:
        flags.setdefault(flag.path, []).append(flag.message)
    rank = {path: place for place, path in enumerate(flags)}
    files = sorted(
        [] if texts.as_sent else split_diff(texts.diff),
        key=lambda file: min(rank.get(path or "", len(rank)) for path in (file.path, file.renamed_from)),
    )
    bundle = json.dumps(json.loads(change.bundle), indent=2, ensure_ascii=False)
    documents = [
        Text("spec", quote_path(change.spec.path), texts.spec),
        Text("review", quote_path(change.review.path) if change.review else "review.md", texts.review),
        Text("launcher", quote_path(change.launcher.path), texts.launcher),
        Text("bundle", "bundle.json", bundle),
    ]
    others = []
    if texts.since_last_revision:
        others.append(_revision(texts.since_last_revision))
    if texts.as_sent:
        documents = [
            Text("diff", "as it was sent, since its base is gone", texts.diff),
            *filter(lambda text: text.body, documents),
        ]
    diffs = [Text(str(number), file.path, file.hunks, is_diff=True) for number, file in enumerate(files)]
    return Reading(
        payload=payload,
        files=files,
        documents=documents,
        texts={text.name: text for text in (*diffs, *documents, *others)},
        flags_by_path=flags,
        numbers={path: n for n, file in enumerate(files) for path in (file.renamed_from, file.path) if path},
        digests={file.path: file.sha256 for file in payload.contents.files},
    )


def _revision(diff: str) -> Text:
    def heading(file: ChangedFile) -> str:
        notes = [file.change, file.renamed_from and f"from {file.renamed_from}", file.mode_note]
        return f"#{file.path} ({', '.join(filter(None, [*notes, 'binary' if file.is_binary else None]))})\n"

    return Text(
        "revision", "", "".join(heading(file) + file.hunks for file in split_diff(diff)), is_diff=True
    )


def openings(texts: Iterable[Text]) -> Iterator[Piece]:
    """Short texts whole and long ones begun, for as long as the page has room."""
    room = ROWS_AT_ONCE
    for text in texts:
        weight = text.weight()
        rows = weight if weight <= min(room, _LONGEST_UNFOLDED) else min(room, _PREVIEW_ROWS)
        room -= rows
        yield cut_piece(text, 0, rows)
