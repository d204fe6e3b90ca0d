"""The lines that a change brings to a path, each at its place in the new file."""

from collections.abc import Sequence

from control_plane.diffs.sections import Hunk, Section
from control_plane.diffs.trial import Change
from control_plane.text import decode

_PLAIN = bytes(range(0x20, 0x7F)) + b"\t\n"


def new_lines(change: Change, sections: Sequence[Section]) -> str:
    """The new file with its old lines left blank. Empty if all that is new is plain ASCII."""
    hunks = [hunk for section in sections for hunk in section.hunks]
    # What a copy or a rename brings is in no hunk.
    if change.old is None or any(section.binary or section.action != "edit" for section in sections):
        text = "" if _is_plain(change.content) else decode(change.content)
    elif all(_is_plain(hunk.added.encode()) for hunk in hunks):
        text = ""
    else:
        added = {line for hunk in hunks for line in hunk.added.split("\n")}
        lines = decode(change.content).split("\n")
        covered = _covered_lines(change.content, hunks) or range(len(lines))
        text = "\n".join([line if line in added and at in covered else "" for at, line in enumerate(lines)])
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _is_plain(data: bytes) -> bool:
    return not data.translate(None, _PLAIN)


def _covered_lines(content: bytes, hunks: Sequence[Hunk]) -> set[int] | None:
    """Found by the hunks' text, as their numbers may be wrong. None if they are not all there, in order."""
    covered: set[int] = set()
    padded, offset, line = b"\n" + content, 0, 0
    for hunk in hunks:
        start = padded.find(b"\n" + hunk.new, offset)
        if start < 0 or not (hunk.new.endswith(b"\n") or start + len(hunk.new) == len(content)):
            return None
        first = line + content.count(b"\n", offset, start)
        offset, line = start + len(hunk.new), first + hunk.new.count(b"\n")
        covered.update(range(first, line + 1))
    return covered
