"""The text around the sections. Git skips it, so nothing in it may be a change that the author meant."""

import re

from control_plane.diffs.commits import ANNOUNCEMENTS, FENCES, Commit, Commits
from control_plane.diffs.hunks import RECOUNT
from control_plane.diffs.sections import REMAKE, Lines, Section, refusal
from control_plane.diffs.wrappers import GIT_MAIL, HEADERS, ONE_LINE_LOG

_UNIFIED = f"Send a unified diff. {REMAKE}"
_OTHER_FORMAT = "This is an edit format other than a unified diff"
# What a line starts with, why it cannot be skipped, and what to do.
_LOST_CHANGES = [
    (r"\x1b\[[\d;]*+m", "The diff has colour codes (ANSI escapes)", "Make it with `git diff --no-color`."),
    (
        r"\*\*\* (?:Begin Patch|(?:Update|Add|Delete) File)|<{5,9} ?(?:SEARCH|ORIGINAL)",
        _OTHER_FORMAT,
        _UNIFIED,
    ),
    (r"\*{15}\n\*\*\* \d|\d++(?:,\d++)?[acd]\d++(?:,\d++)?\n[<>]", _OTHER_FORMAT, _UNIFIED),
    (
        r"diff --(?:cc|combined) |@@@|\* Unmerged path ",
        "This is the combined diff of a merge, which cannot be applied",
        "Finish the merge, then diff it against one parent: `git diff --binary BASE TIP`.",
    ),
    (r"@@", "A hunk has no file header: it must directly follow a `+++` line or a whole hunk", RECOUNT),
    (
        r"(?:Binary files|Files) .* differ$|Binary file .* has changed$|Cannot display: ",
        "The diff says that a binary file differs, but does not hold its bytes",
        REMAKE,
    ),
    (
        r"Only in .*: |File .* while file |Symbolic links .* differ$|Property changes on: "
        r"|Submodule \S++ (?:contains |[0-9a-f]++\.\.)"
        r"|=== (?:renamed |.*\(properties changed|\w+ symlink |target )",
        "The diff mentions a file, link, property or submodule whose change it does not hold",
        REMAKE,
    ),
    (
        r"(?:old|new|new file|deleted file) mode \d|(?:rename|copy) (?:from|to) \S++$|GIT binary patch"
        r"|(?:literal|delta) \d++$|similarity index \d|\\ No newline|\+\+\+ |--- (?:\"?a/|/dev/null)",
        "A header line stands apart from its file's other headers and hunks",
        REMAKE,
    ),
    (r"Interdiff.*:\ndiff --", "A cover letter's message quotes a diff", "Leave out the cover letter."),
    (r"\ufeff(?:diff |--- )", "A byte order mark hides a header", "Join the diffs without their BOMs."),
    (
        r"(?:\.\.\.|…)$|[\[(<.…][^\n]{0,60}\b(?:truncated|omitted)\b",
        "The diff is truncated: part of it was left out",
        REMAKE,
    ),
]
_LOST_CHANGE = re.compile("|".join(f"({pattern})" for pattern, _, _ in _LOST_CHANGES), re.MULTILINE)
_SHIFTED = re.compile(r"[ \t>\xa0]++(?:diff --git |@@ -\d)|.{1,40}?diff --git a/")
_ENCODED = re.compile(r"content-transfer-encoding: *+(?:quoted-printable|base64)", re.IGNORECASE)
_SWITCH = re.compile(r"-(?!-)|\+(?!\+)")
_BULLET = re.compile(r"[-+] \S|--")
_ANNOUNCEMENT = re.compile(r"Index: |diff -|=== (?=\w+ file )")
_AFTER_AN_ANNOUNCEMENT = ("===", "--- ", "Binary file", *ANNOUNCEMENTS)
_REMARK_OF_DIFF = re.compile(
    r"(?:Only in|Binary files|Files?|Symbolic links) .*\n\n?(?:--- |Index: |diff -(?!-git))|\*{15}\n"
)
_LONGEST_LOOK = 8192
_MOST_LINES = 100_000
_NEVER_IN_A_MESSAGE = ("@@ -", "@@@ -", "diff --cc ", "diff --combined ", "\x1b[", "Interdiff")


class Prose:
    """Judges each line that is in no section."""

    def __init__(self) -> None:
        self._commits = Commits()
        self._skipped = 0
        self._last: Section | None = None
        self._last_end = 0
        self._after_fence = False
        self._after_words = False
        self._announced: dict[str, int] = {}

    def note(self, section: Section, lines: Lines) -> None:
        self._commits.add(section, lines)
        self._last, self._last_end = section, lines.number
        self._after_fence = self._after_words = False
        self._announced.clear()

    def skip_line(self, lines: Lines) -> None:
        number, line = lines.number, lines.take()[:_LONGEST_LOOK]
        self._skipped += 1
        if self._skipped > _MOST_LINES:
            cause = f"The diff is too large: over {_MOST_LINES:,} of its lines belong to no file"
            raise refusal(cause, line=number)
        commit = self._commits.current
        is_under_prose = commit.has_message and not commit.sections
        if self._commits.follow(line, lines.peek(), number) or not line.strip():
            return
        if is_under_prose and commit.wrapper not in (None, ONE_LINE_LOG):
            self._check_message(line, lines, number)
        elif not (is_under_prose and self._after_words and _is_worded(line, lines.peek())):
            self._check_loose_line(line, lines.peek(), number)
        self._after_words |= self._last is None and line[0] not in " +-\\"
        if not is_under_prose or lines.peek().startswith(_AFTER_AN_ANNOUNCEMENT):
            self._note_announcement(line, number)

    def finish(self, lines: Lines) -> list[Commit]:
        last = lines.all[-1]
        if self._announced:
            cause = "A file is announced but no hunk follows, so the diff looks truncated"
            raise refusal(cause, line=min(self._announced.values()))
        if last and self._last_end == len(lines.all) and ("diff --git".startswith(last) or last == "@"):
            raise refusal("The diff ends inside a header, so it looks truncated", line=len(lines.all))
        self._commits.finish(len(lines.all))
        return self._commits.with_sections

    def _note_announcement(self, line: str, number: int) -> None:
        found = _ANNOUNCEMENT.match(line)
        if found and (earlier := self._announced.setdefault(found[0], number)) != number:
            raise refusal("A file is announced but no hunk follows", line=earlier)

    def _check_message(self, line: str, lines: Lines, number: int) -> None:
        """A message may say anything, short of being what is left of a damaged section."""
        commit, following = self._commits.current, lines.peek()
        if _ENCODED.match(line):
            fix = "Apply the mail with `git am`, then send `git diff --binary BASE TIP`."
            raise refusal("The mail is in a transfer encoding, which git would not decode", fix, line=number)
        is_free = commit.wrapper in (GIT_MAIL, HEADERS) or self._commits.is_counted_as_message(number)
        if (
            not is_free
            or commit.stated_files
            or self._announced
            or line.startswith(_NEVER_IN_A_MESSAGE)
            or _REMARK_OF_DIFF.match(f"{line}\n{following[:10]}\n{lines.peek(1)[:10]}")
        ):
            self._refuse_lost_change(line, following, number)

    def _check_loose_line(self, line: str, following: str, number: int) -> None:
        last = self._last
        touches_hunk = last is not None and bool(last.hunks) and number == self._last_end
        if not (touches_hunk and line[0] in "+- "):
            self._refuse_lost_change(line, following, number)
        if line.startswith(FENCES):
            self._after_fence = True
        elif _SHIFTED.match(line):
            fix = "Start every line of the diff in the first column, with real newlines between them."
            raise refusal("A header is indented, quoted or joined to other text", fix, line=number)
        elif line[0] in "+-" or (touches_hunk and line[0] in " \\"):
            is_bullet = _BULLET.match(line) and (line[0] == "-" or last is None or self._after_fence)
            if touches_hunk or not is_bullet:
                cause = (
                    "A diff line lies outside every hunk: a hunk's count is too small, or its header is lost"
                )
                raise refusal(cause, RECOUNT, path=last.path if last else None, line=number)
            if last and not self._after_fence:
                last.bullets.setdefault(line[1:].encode(), number)

    def _refuse_lost_change(self, line: str, following: str, number: int) -> None:
        if found := _LOST_CHANGE.match(f"{line.rstrip()}\n{following[:8]}"):
            _, cause, how_to_fix = _LOST_CHANGES[(found.lastindex or 1) - 1]
            is_about_last = self._last is not None and line.startswith(("@@ ", "\\"))
            raise refusal(
                cause, how_to_fix, path=self._last.path if self._last and is_about_last else None, line=number
            )


def _is_worded(line: str, following: str) -> bool:
    """Whether prose starts a line with a switch such as `-q`, and goes on as a hunk would not."""
    hunk_goes_on = ("+", " ", "-", "diff -") if line[0] == "+" else ("+", "diff --git")
    return bool(_SWITCH.match(line)) and not following.startswith(hunk_goes_on)
