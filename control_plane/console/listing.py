"""A long text, cut into pieces of numbered rows. A piece costs the same however long the text is."""

import re
from dataclasses import dataclass, field

from markupsafe import Markup

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "same", "@": "hunk", "\\": "remark"}
CHARACTERS_PER_ROW = 100
"""What a row may take on average, so that long lines fold as many lines do."""


@dataclass(frozen=True)
class Text:
    name: str  # In its URL.
    path: str
    body: str
    is_diff: bool = False  # Then the body is one file's hunks.

    def lines_from(self, start: int = 0) -> int:
        is_unterminated = start < len(self.body) and not self.body.endswith("\n")
        return self.body.count("\n", start) + is_unterminated

    def weight(self) -> int:
        """How many rows a piece needs in order to hold all of it."""
        return max(self.lines_from(), -(-len(self.body) // CHARACTERS_PER_ROW))


@dataclass
class Row:
    kind: str
    old: int | None
    new: int | None
    text: str
    ends_in_crlf: bool
    html: Markup = field(default_factory=Markup)


@dataclass(frozen=True)
class Piece:
    text: Text
    rows: list[Row]
    end: int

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
        hunk = _HUNK.match(body, line_start) if kind == "hunk" else None
        old, new = (int(hunk[1]), int(hunk[2])) if hunk else (old + in_old, new + in_new)
        start = line_start = end
    return Piece(text, rows, start)


def _numbers_at(text: Text, line_start: int) -> tuple[int, int]:
    body = text.body
    header = body.rfind("\n@@ ", 0, line_start) + 1
    hunk = _HUNK.match(body, header) if text.is_diff else None
    if hunk is None:
        number = body.count("\n", 0, line_start) + 1
        return number, number
    same, removed, added = (body.count(f"\n{sign}", header, line_start) for sign in " -+")
    return int(hunk[1]) + same + removed, int(hunk[2]) + same + added
