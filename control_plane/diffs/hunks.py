"""Hunks, read by their counts: only those tell a file's content from the diff's own headers."""

import re

from control_plane.diffs.sections import REMAKE, Hunk, Lines, Section
from control_plane.errors import Refusal

_HEADER = re.compile(r"@@ -(\d{1,10})(?:,(\d{1,10}))? \+\d{1,10}(?:,(\d{1,10}))? @@", re.ASCII)
_SHORTEST_MARKER = 11  # Git knows `\ No newline at end of file` by its length, as it may be translated.
RECOUNT = f"Correct the counts in the `@@` line, and start every line with a space, `-` or `+`. Or: {REMAKE}"


def read_hunks(lines: Lines, section: Section) -> tuple[Hunk, ...]:
    hunks = []
    while lines.peek().startswith("@@"):
        hunks.append(_read_hunk(lines, section))
    return tuple(hunks)


def _read_hunk(lines: Lines, section: Section) -> Hunk:
    line = lines.number
    header = _HEADER.match(lines.take())
    if not header:
        raise section.refusal(
            "The hunk header is not of the form `@@ -START,COUNT +START,COUNT @@`", line=line
        )
    start, old_count, new_count = (int(number or 1) for number in header.groups())
    body = _take_body(lines, old_count, new_count)
    if body is None:
        raise _miscounted(lines, section, line)
    signs = "".join([row[0] for row in body])
    if "+" not in signs and "-" not in signs:
        raise _miscounted(lines, section, line, "The hunk adds and removes nothing")
    markers = [row for row in body if row[0] == "\\"] if "\\" in signs else []
    if markers and (min(map(len, markers)) < _SHORTEST_MARKER or "\\\\" in signs):
        raise section.refusal("A `\\ No newline at end of file` line is damaged", line=line)
    old, new = _side(body, signs, " -"), _side(body, signs, " +")
    if old is None or new is None:
        raise section.refusal("`\\ No newline at end of file` follows a line that is not the last", line=line)
    return Hunk(
        line=line,
        start=max(start - 1, 0) if old_count else start,
        old=old,
        new=new,
        added="\n".join([row[1:] for row in body if row[0] == "+"]) + "\n",
        pinned_to_start=start <= 1,
        pinned_to_end=not signs.rstrip("\\").endswith(" "),
    )


def _take_body(lines: Lines, old_left: int, new_left: int) -> list[str] | None:
    """The hunk's lines, or None with the cursor on the line where the counts stop adding up."""
    rows, first, index = lines.all, lines.taken, lines.taken
    end = len(rows)
    while (old_left or new_left) and index < end:
        sign = rows[index][:1]
        if sign == "+" and new_left:
            new_left -= 1
        elif sign == "-" and old_left:
            old_left -= 1
        elif sign in " " and old_left and new_left:  # Editors strip the space from a blank context line.
            old_left -= 1
            new_left -= 1
        elif index == first or not rows[index].startswith("\\ "):
            break
        index += 1
    lines.taken = index
    if old_left or new_left:
        return None
    if lines.peek().startswith("\\ "):
        lines.take()
    return [row or " " for row in rows[first : lines.taken]]


def _side(body: list[str], signs: str, own_signs: str) -> bytes | None:
    """The hunk's old or new text. None if a line is said to end the file and another follows it."""
    text = "\n".join([*[row[1:] for row in body if row[0] in own_signs], ""])
    unended = re.search(f"[{own_signs}]\\\\", signs) if "\\" in signs else None
    if not unended:
        return text.encode()
    return None if any(sign in signs[unended.end() :] for sign in own_signs) else text[:-1].encode()


def _miscounted(lines: Lines, section: Section, line: int, cause: str = "") -> Refusal:
    nearby = "\n".join(lines.all[line : lines.taken + 10])
    if ("[-" in nearby and "-]" in nearby) or ("{+" in nearby and "+}" in nearby):
        return section.refusal("This is a word diff, which cannot be applied", "Leave out --word-diff.", line)
    if not cause and lines.at_end():
        cause = "The diff ends before the hunk has as many lines as its header counts, so it looks truncated"
    cause = cause or f"The hunk's lines stop matching its header's counts at line {lines.number}"
    return section.refusal(cause, RECOUNT, line)
