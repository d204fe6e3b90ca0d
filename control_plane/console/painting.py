"""Rows as HTML: syntax colours, the changed part of a line, and every hidden character spelled out.

The lexer gives back only lengths, so whatever it does, the text that is shown is the text that came in.
"""

import posixpath
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby, pairwise, takewhile

from markupsafe import Markup

from control_plane.console.listing import Piece, Row
from control_plane.diffs.colours import colours_of
from control_plane.diffs.names import is_prose
from control_plane.text import hidden_positions, spell_out

Styles = dict[int, list[str]]
"""For a row's `id`, the classes of each of its characters."""


def reveal(text: str) -> Markup:
    return Markup(_revealed(text, 0, len(text), list(hidden_positions(text))))


def _revealed(text: str, start: int, end: int, hidden: list[int]) -> str:
    parts = []
    for position in hidden[bisect_left(hidden, start) : bisect_left(hidden, end)]:
        mark = f"<mark>{escape(spell_out(text[position]))}</mark>"
        parts += [escape(text[start:position], quote=False), mark]
        start = position + 1
    return "".join([*parts, escape(text[start:end], quote=False)])


def paint(pieces: Sequence[Piece]) -> None:
    """Fill in each row's `html`."""
    rows = [row for piece in pieces for row in piece.rows]
    styles = {id(row): [""] * len(row.text) for row in rows}
    _add_colours(pieces, styles)
    for piece in pieces:
        for before, after in _replacements(piece.rows):
            _mark_difference(before, after, styles)
        prose = is_prose(piece.text.path)
        for row in piece.rows:
            row.html = Markup("".join(_spans(row.text, styles[id(row)], prose)))


def _spans(text: str, styles: list[str], prose: bool) -> Iterator[str]:
    # Judged on the whole row, as a span may end in the middle of an emoji or a word.
    hidden, start = list(hidden_positions(text, prose=prose)), 0
    for style, run in groupby(styles):
        end = start + len(list(run))
        html = _revealed(text, start, end, hidden)
        yield f'<span class="{style}">{html}</span>' if style else html
        start = end


def _add_colours(pieces: Sequence[Piece], styles: Styles) -> None:
    sides = [(posixpath.basename(piece.text.path), side) for piece in pieces for side in _sides(piece.rows)]
    jobs = [(name, "".join(f"{row.text}\n" for row in side)) for name, side in sides]
    for (_, side), colours in zip(sides, colours_of(jobs), strict=True):
        if colours:
            start = 0
            for row in side:
                styles[id(row)] = colours[start : start + len(row.text)]
                start += len(row.text) + 1


def _sides(rows: list[Row]) -> Iterator[list[Row]]:
    """Each hunk as it was and as it will be, since the two mixed are not a program."""
    for is_header, group in groupby(rows, key=lambda row: row.kind == "hunk"):
        hunk = [] if is_header else list(group)
        if any(row.kind == "removed" for row in hunk):
            yield [row for row in hunk if row.kind in ("same", "removed")]
        if new := [row for row in hunk if row.kind in ("same", "added")]:
            yield new


def _replacements(rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    blocks = [list(block) for _, block in groupby(rows, key=lambda row: row.kind)]
    for first, second in pairwise(blocks):
        if (first[0].kind, second[0].kind) == ("removed", "added") and len(first) == len(second):
            yield from zip(first, second, strict=True)


def _mark_difference(before: Row, after: Row, styles: Styles) -> None:
    start = _shared_length(before.text, after.text)
    end = _shared_length(before.text[start:][::-1], after.text[start:][::-1])
    if 3 * (start + end) < min(len(before.text), len(after.text)):
        return
    for row in (before, after):
        part = slice(start, len(row.text) - end)
        styles[id(row)][part] = [f"{style} differs" for style in styles[id(row)][part]]


def _shared_length(first: str, second: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, first, second, strict=False))))
