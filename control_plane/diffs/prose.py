"""The text around the sections. Git skips it, so nothing in it may be a change that the author meant."""

import re

from control_plane.diffs.hunks import RECOUNT
from control_plane.diffs.sections import REMAKE, Lines, Section, refusal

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
        r"|Submodule \S++ (?:contains |[0-9a-f]++\.\.)",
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
_MAIL = re.compile(r"From [0-9a-f]{40,64} |Subject: ")
_LOG_ENTRY = re.compile(r"commit [0-9a-f]{7,64}\b|# HG changeset patch|[0-9a-f]{7,64} ")
_ENCODED = re.compile(r"content-transfer-encoding: *+(?:quoted-printable|base64)", re.IGNORECASE)
_DIFFSTAT = re.compile(r" (\d{1,9}) files? changed")
_VERSION = re.compile(r"\d+\.\d")  # What follows the dashes of the signature that git writes.
_BULLET = re.compile(r"[-+] \S|--")
_ANNOUNCEMENTS = ("Index: ", "diff -")
_LONGEST_LOOK = 8192
_MOST_LINES = 100_000
_NEVER_IN_A_MESSAGE = ("@@ -", "@@@ -", "diff --cc ", "diff --combined ", "\x1b[", "Interdiff")


class Prose:
    """Follows mails and log entries from one section to the next."""

    def __init__(self) -> None:
        self._commit = 0
        self._skipped = 0
        self._last: Section | None = None
        self._last_end = 0
        self._in_message = False
        self._in_mail = False
        self._after_fence = False
        self._mail_paths: set[str] = set()
        self._stated_files = 0
        self._announced: dict[str, int] = {}

    def note(self, section: Section, lines: Lines) -> None:
        if self._in_mail and self._mail_paths and self._last and section.line != self._last_end:
            raise self._last.refusal(
                "A diff seems to be quoted in the commit message, and git would apply it with the real one",
                "Indent the quoted diff, or send `git diff --binary BASE TIP` without the message.",
            )
        section.commit = self._commit
        self._last, self._last_end = section, lines.number
        self._in_message = self._after_fence = False
        self._mail_paths.add(section.path)
        self._announced.clear()

    def skip_line(self, lines: Lines) -> None:
        number, line = lines.number, lines.take()[:_LONGEST_LOOK]
        self._skipped += 1
        if self._skipped > _MOST_LINES:
            cause = f"The diff is too large: over {_MOST_LINES:,} of its lines belong to no file"
            raise refusal(cause, line=number)
        if line.isspace() or not line:
            return
        if _MAIL.match(line):
            self._start_commit(is_mail=True)
        elif not self._in_mail and _LOG_ENTRY.match(line):
            self._start_commit(is_mail=False)
            self._in_message = line.startswith(("commit", "#"))
        elif (line == "-- " and self._in_mail) or (line in ("-- ", "--") and _VERSION.match(lines.peek())):
            self._in_mail = self._in_message = bool(self._in_mail and not self._mail_paths)
        elif self._in_message:
            self._check_message(line, lines.peek(), number)
        else:
            self._check_loose_line(line, lines.peek(), number)

    def finish(self, lines: Lines) -> None:
        last = lines.all[-1]
        if self._announced:
            cause = "A file is announced but no hunk follows, so the diff looks truncated"
            raise refusal(cause, line=min(self._announced.values()))
        if last and self._last_end == len(lines.all) and ("diff --git".startswith(last) or last == "@"):
            raise refusal("The diff ends inside a header, so it looks truncated", line=len(lines.all))
        if self._in_mail and (not self._mail_paths or len(self._mail_paths) < self._stated_files):
            cause = "The last mail has fewer files than it should and no signature, so it looks truncated"
            raise refusal(cause, line=len(lines.all))

    def _start_commit(self, *, is_mail: bool) -> None:
        self._commit += 1
        self._in_mail = self._in_message = is_mail
        self._mail_paths, self._stated_files = set(), 0

    def _check_message(self, line: str, following: str, number: int) -> None:
        """A commit message may say anything, short of being what is left of a damaged section."""
        if _ENCODED.match(line):
            fix = "Apply the mail with `git am`, then send `git diff --binary BASE TIP`."
            raise refusal("The mail is in a transfer encoding, which git would not decode", fix, line=number)
        if stat := _DIFFSTAT.match(line):
            self._stated_files = int(stat[1])
        elif line.startswith(_NEVER_IN_A_MESSAGE) or self._stated_files or not self._in_mail:
            self._refuse_lost_change(line, following, number)

    def _check_loose_line(self, line: str, following: str, number: int) -> None:
        last = self._last
        touches_hunk = last is not None and bool(last.hunks) and number == self._last_end
        if not (touches_hunk and line[0] in "+- "):
            self._refuse_lost_change(line, following, number)
        if line.startswith(("```", "~~~")):
            self._after_fence = True
        elif line.startswith(_ANNOUNCEMENTS):
            if (earlier := self._announced.setdefault(line[:5], number)) != number:
                raise refusal("A file is announced but no hunk follows", line=earlier)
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
