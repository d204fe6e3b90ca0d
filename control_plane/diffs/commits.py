"""Which commit each section belongs to, and whether it is only quoted in that commit's message.

Git applies every diff that starts in the first column. No tool writes prose between two files of one
commit, so a section that is cut off from the next may still be part of the message.
"""

import re
from dataclasses import dataclass, field
from email.utils import parsedate

from control_plane.diffs.git_header import START
from control_plane.diffs.sections import REMAKE, SQUASH, Lines, Section, refusal
from control_plane.diffs.wrappers import GIT_MAIL, HEADERS, Start, Wrapper, start_of_commit
from control_plane.errors import Refusal

FENCES = ("```", "~~~")
ANNOUNCEMENTS = ("Index: ", "diff -")
_WRITTEN_BETWEEN_FILES = re.compile(
    r"={20,}$|=== \w+ (?:file|directory) |index \w+\.\.\w|RCS file: |retrieving revision "
    r"|Common subdirectories: |Files .* are identical$|only in patch2:$|(?:unchanged|reverted):$"
)
_LOG_RULE = re.compile(r"-{60}$|-{72}$")
_END_OF_A_MAIL = re.compile(r"-{14}\S*--$|(?:base-commit|prerequisite-patch-id): ")
_QUOTES_THE_REST = re.compile(r"-{2,9} ?Original [Mm]essage ?--|Sent: .*\d:\d\d")
_NUMBERED = re.compile(r"Subject: \[[^\]]*\d/\d")
_DIFFSTAT = re.compile(r" (\d{1,9}) files? changed")
_VERSION = re.compile(r"\d+\.\d")  # What follows the dashes of the signature that git writes.


@dataclass
class Commit:
    """A message and its sections. Without a `start`, it is bare sections under any prose."""

    start: Start | None = None
    first_line: int = 0
    end_line: int = 0
    """The line after its last section."""
    sections: list[Section] = field(default_factory=list)
    date: tuple[int, ...] = ()
    has_message: bool = False
    is_in_prose: bool = False
    """Whether it starts inside another message."""
    is_mail: bool = False
    is_numbered: bool = False
    is_signed: bool = False
    stated_files: int = 0
    message_end: int = 0
    style: str = ""
    """How its last section was announced."""
    blank_follows: bool = False
    prose_follows: bool = False

    @property
    def wrapper(self) -> Wrapper | None:
        return self.start.wrapper if self.start else None

    @property
    def indents(self) -> bool:
        return self.wrapper is not None and self.wrapper.indents and not self.is_in_prose


class Commits:
    def __init__(self) -> None:
        self.current = Commit()
        self.with_sections: list[Commit] = []
        self._keys: set[str] = set()
        self._number = 0
        self._style = ""
        self._in_fence = False
        self._fence_wraps = False
        self._fenced: Section | None = None
        self._rest_is_quoted = False

    def add(self, section: Section, lines: Lines) -> None:
        commit = self.current
        style = "diff --git" if lines.all[section.line - 1].startswith(START) else self._style
        if self._rest_is_quoted or self.is_counted_as_message(section.line):
            raise _quoted(section)
        if self._fence_wraps:
            self._fenced = section
        elif self._fenced:
            raise _quoted(self._fenced)
        if not commit.sections:
            self.with_sections.append(commit)
        elif _is_cut_off(commit, style):
            raise _quoted(commit.sections[-1])
        section.commit = self._number
        commit.sections.append(section)
        commit.end_line, commit.style, self._style = lines.number, style, ""
        commit.blank_follows = commit.prose_follows = commit.is_signed = False

    def is_counted_as_message(self, number: int) -> bool:
        return number <= self.current.message_end

    def follow(self, line: str, following: str, number: int) -> bool:
        """Take a line that is in no section. Say whether it starts, signs or closes a commit."""
        commit = self.current
        if self.is_counted_as_message(number):
            return False
        if not line.strip():
            commit.blank_follows = True
            if commit.start and commit.start.length and not commit.message_end:
                commit.message_end = number + commit.start.length
        elif (start := start_of_commit(line)) and self._may_start(start):
            if start.wrapper is GIT_MAIL and commit.sections and not following.startswith("From: "):
                raise _quoted(commit.sections[-1])
            self._start(start, line, number)
            return True
        elif line in ("-- ", "--") and (_VERSION.match(following) or (commit.is_mail and line == "-- ")):
            self._sign(following)
            return True
        elif _LOG_RULE.match(line) and start_of_commit(following[:1000]):
            return True
        elif line == "---" and commit.start and commit.end_line == number and not commit.stated_files:
            raise _quoted(commit.sections[-1])  # This is where a mail's message ends.
        elif line.startswith(FENCES) and self._pass_fence(number):
            pass
        elif line.startswith(ANNOUNCEMENTS):
            self._style = self._style or line[:6].rstrip()
        elif not (_WRITTEN_BETWEEN_FILES.match(line) or _END_OF_A_MAIL.match(line)):
            self._note_prose(line)
        return False

    def finish(self, number: int) -> None:
        self._end_text(number)
        mails = [commit for commit in self.with_sections if commit.wrapper is GIT_MAIL]
        # Git gives a diffstat to each mail of a series or to none, except to that of an empty commit.
        if any(mail.stated_files for mail in mails):
            for mail in mails:
                if not mail.stated_files:
                    raise _quoted(mail.sections[0])

    def _may_start(self, start: Start) -> bool:
        """A message can hold a line that looks like a start, so a series must keep to one kind."""
        commit = self.current
        if start.key in self._keys:
            # A field may come again in the header of one commit.
            return start.wrapper is not HEADERS or bool(commit.sections) or commit.is_signed
        if commit.start is None:
            return not commit.sections or not commit.has_message
        if start.could_be_prose:
            return False
        is_open = commit.start.could_be_prose and not commit.sections
        return is_open or commit.indents

    def _start(self, start: Start, line: str, number: int) -> None:
        ended = self.current
        if ended.sections and ended.has_message and ended.prose_follows and not ended.is_signed:
            raise _quoted(ended.sections[-1])
        _refuse_message_without_change(ended)
        self._keys.add(start.key)
        self._number += 1
        self._style = ""
        is_mail = start.wrapper is GIT_MAIL or line.startswith("Subject: ")
        is_in_prose = ended.has_message and not ended.sections and not ended.indents
        self.current = Commit(start, number, has_message=True, is_in_prose=is_in_prose, is_mail=is_mail)

    def _sign(self, following: str) -> None:
        commit = self.current
        if commit.is_signed and commit.sections and _VERSION.match(following):
            raise _quoted(commit.sections[-1])
        commit.is_signed = True

    def _pass_fence(self, number: int) -> bool:
        """Whether the fence is around a whole text. One inside a message is prose like any other."""
        self._in_fence = not self._in_fence
        if self._in_fence:
            self._fence_wraps = self.current.start is None and not self.current.sections
        if not self._fence_wraps:
            return False
        if self.with_sections:
            self._end_text(number)
        self._fence_wraps = self._in_fence
        self._keys.clear()
        self.current = Commit(has_message=not self._in_fence)
        return True

    def _note_prose(self, line: str) -> None:
        commit, self._style = self.current, ""
        if commit.wrapper in (None, HEADERS) and _QUOTES_THE_REST.match(line):
            self._rest_is_quoted = True
        if commit.sections:
            commit.prose_follows |= not commit.is_signed
            return
        commit.has_message = True
        if line.startswith("Subject: "):
            commit.is_mail |= commit.wrapper is HEADERS
            commit.is_numbered |= bool(_NUMBERED.match(line))
        elif commit.start and (stat := _DIFFSTAT.match(line)):
            commit.stated_files = int(stat[1])
        elif line.startswith("Date: ") and not commit.date:
            commit.date = (parsedate(line[6:60]) or ())[:6]

    def _end_text(self, number: int) -> None:
        commit = self.current
        _refuse_message_without_change(commit)
        files = len({section.path for section in commit.sections})
        if files and commit.wrapper is GIT_MAIL and commit.style not in GIT_MAIL.own_styles:
            return  # Another tool has rewritten the files, as for a backport, so git's count is out of date.
        is_short = files < max(commit.stated_files, 1)
        if commit.is_mail and is_short and not (commit.is_signed and (files or not commit.stated_files)):
            cause = "The last mail has fewer files than it should and no signature, so it looks truncated"
            raise refusal(cause, REMAKE if files else SQUASH, line=number)


def _is_cut_off(commit: Commit, style: str) -> bool:
    """Whether the commit's sections so far could be the message above one that is announced in `style`."""
    if not commit.has_message:
        return False
    if commit.prose_follows or commit.is_signed:
        return True
    if commit.wrapper is None or commit.indents:
        return commit.blank_follows and style != commit.style
    return commit.blank_follows or (bool(style) and not commit.style)


def _refuse_message_without_change(commit: Commit) -> None:
    """An empty commit has no real diff to be cut off from, but its message goes on where a diff would not."""
    if not (commit.sections and commit.wrapper and commit.wrapper.own_styles) or commit.stated_files:
        return
    is_foreign = commit.style not in commit.wrapper.own_styles
    if commit.prose_follows or (is_foreign and (commit.blank_follows or commit.is_signed)):
        raise _quoted(commit.sections[-1])


def _quoted(section: Section) -> Refusal:
    return section.refusal(
        "The text around this diff sets it apart as if quoted in a message, but git would apply it",
        "If it is part of the change, remove the text and blank lines between the files. If not, remove it. "
        "Or send `git diff --binary BASE TIP`, which has no message.",
    )
