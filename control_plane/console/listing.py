"""A long text, cut into pieces of numbered rows. A piece costs the same however long the text is."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from markupsafe import Markup

from control_plane.diffs.changed_files import Span

_KINDS = {"+": "added", "-": "removed", " ": "same", "@": "hunk", "\\": "remark", "#": "file"}
_FULL_CONTEXT = re.compile(r"(\n [^\n]*){3}\n\Z")  # With fewer, the hunk ends where its file does.
_LOOK_BACK, _CONTEXT_ROWS, _LONGEST_CONTEXT = 4000, 40, 2000
CHARACTERS_PER_ROW = 100
"""What a row may take on average, so that long lines fold as many lines do."""


@dataclass(frozen=True)
class Text:
    name: str  # In its URL.
    path: str
    body: str
    is_diff: bool = False  # Then the body is hunks. A line that starts with `#` names their file.

    def lines_from(self, start: int = 0) -> int:
        is_unterminated = start < len(self.body) and not self.body.endswith("\n")
        return self.body.count("\n", start) + is_unterminated

    def weight(self) -> int:
        """How many rows a piece needs in order to hold all of it."""
        return max(self.lines_from(), -(-len(self.body) // CHARACTERS_PER_ROW))


class Gap(NamedTuple):
    """Unchanged lines that a diff leaves out, by their numbers in the old file."""

    first: int
    end: int | None  # The line after them. None if they reach to the end of the file.
    new: int  # The number of the first in the new file.


@dataclass
class Row:
    kind: str
    old: int | None
    new: int | None
    text: str
    ends_in_crlf: bool
    html: Markup = field(default_factory=Markup)
    span: Span | None = None  # Of a hunk's header.
    gap: Gap | None = None  # Above a hunk's header.


@dataclass(frozen=True)
class Piece:
    text: Text
    rows: list[Row]
    end: int
    gap: Gap | None = None  # What more there is to show: below a diff, or beyond some context.

    @property
    def lines_left(self) -> int:
        return self.text.lines_from(self.end)


def cut_piece(text: Text, start: int, most_rows: int) -> Piece:
    """Ends with a line, unless its first line alone is too long. Then the next piece carries that line on."""
    body, limit = text.body, min(len(text.body), start + most_rows * CHARACTERS_PER_ROW)
    line_start = body.rfind("\n", 0, start) + 1
    old, new = _numbers_at(text, line_start)
    rows: list[Row] = []
    while start < limit and len(rows) < most_rows:
        end = body.find("\n", start, limit) + 1 or limit
        line = body[start:end]
        if rows and not line.endswith("\n") and end < len(body):
            break
        kind = _KINDS[body[line_start]] if text.is_diff else "same"
        in_old, in_new = kind in ("same", "removed"), kind in ("same", "added")
        is_first = start == line_start
        if is_first and text.is_diff and kind != "hunk":
            line = line[1:]
        crlf = line.endswith("\r\n")
        rows.append(
            Row(
                kind,
                old if in_old and is_first else None,
                new if in_new and is_first else None,
                line.removesuffix("\r\n" if crlf else "\n"),
                crlf,
            )
        )
        old, new = old + in_old, new + in_new
        if kind == "hunk" and is_first and (span := Span.at(body, line_start)):
            old, new, above = span.old.start, span.new.start, _gap_after(body, line_start)
            rows[-1].span, rows[-1].gap = span, above._replace(end=old) if above.first < old else None
        start = line_start = end
    may_go_on = text.is_diff and rows and start == len(body) and _FULL_CONTEXT.search(body[-_LOOK_BACK:])
    return Piece(text, rows, start, _gap_after(body, start) if may_go_on else None)


def _gap_after(body: str, position: int) -> Gap:
    """From the end of the last hunk that begins before `position`."""
    span = Span.at(body, body.rfind("\n@@ ", 0, position) + 1) if position else None
    return Gap(span.old.stop, None, span.new.stop) if span else Gap(1, None, 1)


def context_piece(old_file: Text, first: int, end: int | None, new: int) -> Piece:
    """The lines of a gap that are nearest to the hunk below it, or else to the hunk above."""
    lines = old_file.body.removesuffix("\n").split("\n")
    if end is None:
        start, stop = first, min(first + _CONTEXT_ROWS, len(lines) + 1)
        rest = Gap(stop, None, new + stop - first) if stop <= len(lines) else None
    else:
        start, stop = max(first, end - _CONTEXT_ROWS), end
        rest = Gap(first, start, new) if first < start else None
    rows = [
        Row("same", old, new + old - first, _shortened(line.removesuffix("\r")), line.endswith("\r"))
        for old, line in enumerate(lines[start - 1 : stop - 1], start)
    ]
    return Piece(Text(old_file.name, old_file.path, "", is_diff=True), rows, 0, rest)


def _shortened(line: str) -> str:
    return (
        line
        if len(line) <= _LONGEST_CONTEXT
        else f"{line[:_LONGEST_CONTEXT]} … (an unchanged line, cut here)"
    )


def start_of_line(text: Text, number: int, rows_above: int, most_rows: int) -> int:
    """Where a piece starts that shows this line, with a few above it."""
    start = len(text.body) - len(text.body.split("\n", number - 1)[-1])
    return max(start_of_last_rows(text, start, rows_above), start - most_rows * CHARACTERS_PER_ROW // 2)


def start_of_last_rows(text: Text, end: int, most_rows: int) -> int:
    """Where a piece starts that reaches to `end`."""
    earliest = max(0, end - most_rows * CHARACTERS_PER_ROW)
    lines = text.body[earliest:end].removesuffix("\n").split("\n")
    skipped = max(len(lines) - most_rows, int(earliest > 0 and len(lines) > 1))
    return earliest + sum(len(line) + 1 for line in lines[:skipped])


def _numbers_at(text: Text, line_start: int) -> tuple[int, int]:
    body = text.body
    header = body.rfind("\n@@ ", 0, line_start) + 1
    span = Span.at(body, header) if text.is_diff else None
    if span is None:
        number = body.count("\n", 0, line_start) + 1
        return number, number
    same, removed, added = (body.count(f"\n{sign}", header, line_start) for sign in " -+")
    return span.old.start + same + removed, span.new.start + same + added
