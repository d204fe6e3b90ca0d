"""Where each hunk belongs: at its stated line, or else in the one place where it fits."""

from bisect import bisect_left
from functools import cached_property
from itertools import accumulate

from control_plane.diffs.budget import Budget
from control_plane.diffs.hunks import RECOUNT
from control_plane.diffs.sections import REMAKE, Hunk, Section
from control_plane.errors import Refusal

_MORE_CONTEXT = "Give the hunk its true line numbers and three lines of context on each side (no -U0)."


class Text:
    """A file's content, addressed by line."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.starts = [0, *accumulate(len(line) + 1 for line in content.split(b"\n")[:-1])]

    def fits_at(self, hunk: Hunk, line: int) -> bool:
        if not 0 <= line < len(self.starts) or not self.content.startswith(hunk.old, self.starts[line]):
            return False
        return not _is_unended(hunk.old) or self.starts[line] + len(hunk.old) == len(self.content)

    def first_fits(self, hunk: Hunk) -> list[int]:
        """Up to two lines at which the hunk's old text starts."""
        needle = b"\n" + hunk.old
        if _is_unended(hunk.old):
            offsets = [len(self.content) - len(hunk.old)] if self._padded.endswith(needle) else []
        elif (first := self._padded.find(needle)) < 0:
            offsets = []
        else:
            offsets = [first, self._padded.find(needle, first + 1)]
        return [bisect_left(self.starts, offset) for offset in offsets if offset >= 0]

    @cached_property
    def _padded(self) -> bytes:
        return b"\n" + self.content


def _is_unended(text: bytes) -> bool:
    return text[-1:] not in b"\n"


def text_result(section: Section, content: bytes, budget: Budget, *, trust_numbers: bool) -> bytes:
    """What the section's author meant `content` to become."""
    text = Text(content)
    _refuse_uncounted_removals(section, content)
    placed, drift = [], 0
    for hunk in section.hunks:
        # Where the hunk before had moved, this one may have moved as far, whatever its header says.
        doubtful = not trust_numbers or (drift != 0 and text.fits_at(hunk, hunk.start + drift))
        line = hunk.start
        if (doubtful and hunk.old) or not text.fits_at(hunk, line):
            budget.work(len(content), section)
            line = _only_fit(section, text, hunk)
        drift = line - hunk.start
        placed.append((text.starts[line], hunk))
    pieces: list[bytes] = []
    done = 0
    for start, hunk in sorted(placed):
        if start < done or (pieces and _is_unended(pieces[-1])):
            fix = f"Join the two hunks into one. Or: {REMAKE}"
            raise section.refusal("The hunk overlaps another, so it does not apply", fix, hunk.line)
        pieces += [content[done:start], hunk.new]
        done = start + len(hunk.old)
        _require_git_agrees(section, hunk, at_start=start == 0, at_end=done == len(content))
    return b"".join([*pieces, content[done:]])


def could_apply(section: Section, content: bytes, budget: Budget) -> bool:
    """Whether the old lines of each hunk are somewhere in `content`."""
    text = Text(content)
    for hunk in section.hunks:
        if not text.fits_at(hunk, hunk.start):
            budget.work(len(content), section)
            if not text.first_fits(hunk):
                return False
    return True


def _only_fit(section: Section, text: Text, hunk: Hunk) -> int:
    fits = text.first_fits(hunk)
    if not fits:
        raise _misfit(section, text, hunk)
    if len(fits) > 1:
        raise section.refusal(
            "The hunk is ambiguous: its line number cannot be relied on, and its context fits "
            f"both at line {fits[0] + 1} and at line {fits[1] + 1} of the file",
            _MORE_CONTEXT,
            hunk.line,
        )
    return fits[0]


def _require_git_agrees(section: Section, hunk: Hunk, *, at_start: bool, at_end: bool) -> None:
    if hunk.pinned_to_end and not at_end:
        cause = "The hunk has no context after its change, so git would apply it only at the end of the file"
    elif hunk.pinned_to_start and not at_start:
        cause = "The hunk is numbered as the start of the file, but its context does not apply there"
    else:
        return
    raise section.refusal(cause, _MORE_CONTEXT, hunk.line)


def _refuse_uncounted_removals(section: Section, content: bytes) -> None:
    if section.bullets and (removals := section.bullets.keys() & content.split(b"\n")):
        cause = "A line after the last hunk removes a line of the file, so the hunk's count is too small"
        raise section.refusal(cause, RECOUNT, min(section.bullets[line] for line in removals))


def _misfit(section: Section, text: Text, hunk: Hunk) -> Refusal:
    """Name the likeliest reason why a hunk fits nowhere."""
    content, old, fix = text.content, hunk.old, REMAKE
    if old.replace(b"\r\n", b"\n") in content.replace(b"\r\n", b"\n") and old not in content:
        stored, sent = ("LF", "CRLF") if b"\r\n" in old else ("CRLF", "LF")
        why = f"the committed file has {stored} line endings where the diff has {sent}"
        fix = "Use `git diff --binary --output=FILE`, and read that file without converting its newlines."
    elif "\ufffd".encode() in old and "\ufffd".encode() not in content:
        why = "the file is not UTF-8, and the diff has replacement characters for its bytes"
        fix = "Mark the file `binary` in .git/info/attributes, then use `git diff --binary`."
    elif hunk.new and text.first_fits(hunk._replace(old=hunk.new)):
        why = "the file already has its result, so the diff is reversed or was applied before"
    elif content.endswith(old[:-1] if old.endswith(b"\n") else old + b"\n"):
        why = "it and the file disagree on `\\ No newline at end of file`"
    elif b"".join(old.split()) in b"".join(content.split()):
        why = "its context differs from the file in whitespace"
    else:
        why = f"its old lines are not in the file at HEAD, at line {hunk.start + 1} or elsewhere"
    return section.refusal(f"The hunk does not apply: {why}", fix, hunk.line)
