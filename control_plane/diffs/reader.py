"""Check 1: the diff's bytes, and whether they are one whole, unambiguous unified diff."""

import hashlib
import re
from dataclasses import dataclass, field

from control_plane.config.gate import DiffConfig
from control_plane.diffs import binary, git_header
from control_plane.diffs.budget import SPLIT, Budget
from control_plane.diffs.commits import Commit
from control_plane.diffs.hunks import read_hunks
from control_plane.diffs.names import USE_PREFIXES, check_path, parents
from control_plane.diffs.order import is_newest_first, reverse_commits
from control_plane.diffs.plain_header import PlainHeaders
from control_plane.diffs.prose import Prose
from control_plane.diffs.sections import REMAKE, Lines, Section, refusal

DROPPED_BOM = "dropped a leading byte order mark"
ADDED_NEWLINE = "added the missing last newline"
UNDID_CRLF = "turned CRLF on every line into LF"
PUT_OLDEST_FIRST = "put the commits in order, oldest first"
_FOLDERS_PER_FILE = 10


@dataclass(frozen=True)
class Diff:
    data: bytes = field(repr=False)
    sha256: str
    repairs: tuple[str, ...]
    paths: tuple[str, ...]
    sections: tuple[Section, ...] = field(repr=False)
    inflated_bytes: int


def read_diff(text: str, limits: DiffConfig) -> Diff:
    _require_size(len(text) // 2, limits)  # Before any copy is made. No repair takes away more than half.
    text, repairs = _repair(text)
    data = _encode(text)
    _require_size(len(data), limits)
    _require_lines(text)
    budget = Budget(limits)
    lines = Lines(text)
    commits = _read_commits(lines, limits, budget)
    if is_newest_first(commits):
        data = reverse_commits(lines.all, commits).encode()
        commits.reverse()
        repairs += (PUT_OLDEST_FIRST,)
    sections = [section for commit in commits for section in commit.sections]
    for section in sections if UNDID_CRLF in repairs else ():
        if section.action == "create" or section.creates_if_absent:
            raise section.refusal(
                "Every line ends in CRLF, headers too, so the new file's own line endings are ambiguous",
                "Send the diff with the line endings that git wrote: `git diff --binary --output=FILE`.",
            )
    paths = tuple(sorted({path for section in sections for path in (section.old_path, section.path)}))
    return Diff(data, hashlib.sha256(data).hexdigest(), repairs, paths, tuple(sections), budget.inflated)


def _repair(text: str) -> tuple[str, tuple[str, ...]]:
    repairs = []
    if text.startswith("\ufeff"):
        text = text[1:]
        repairs.append(DROPPED_BOM)
    if not text.strip():
        raise refusal("The diff is empty", f"`git diff` leaves out new files until they are added. {REMAKE}")
    all_crlf = text.count("\r\n") == text.count("\n") > 0
    if not text.endswith("\n"):
        text += "\n"
        repairs.append(ADDED_NEWLINE)
    if all_crlf:
        text = text.replace("\r\n", "\n")
        repairs.append(UNDID_CRLF)
    return text, tuple(repairs)


def _encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise refusal(
            "The diff is not valid UTF-8",
            "Mark files in other encodings `binary` in .git/info/attributes, then use `git diff --binary`.",
            line=text.count("\n", 0, error.start) + 1,
        ) from None


def _require_size(size: int, limits: DiffConfig) -> None:
    if size > limits.max_bytes:
        cause = f"The diff is too large: the limit is {limits.max_bytes:,} bytes"
        raise refusal(cause, SPLIT.format("max_bytes"))


def _require_lines(text: str) -> None:
    if text.startswith("\ufeff"):
        raise refusal("The diff starts with two byte order marks", "Save it as plain UTF-8.", line=1)
    if "\0" in text[:4]:
        raise refusal("The diff is in UTF-16, not UTF-8", "Write it with `git diff --output=FILE`.", line=1)
    if text.count("\n") == 1 and re.search(r"\\n(?:@@|---|\+\+\+|index|old mode|similarity|new file)", text):
        fix = "Send real newlines: encode the diff as JSON once, not twice."
        raise refusal("The diff is one line in which the newlines are escaped as `\\n`", fix, line=1)


def _read_commits(lines: Lines, limits: DiffConfig, budget: Budget) -> list[Commit]:
    prose, plain = Prose(), PlainHeaders()
    files: set[str] = set()
    folders: set[str] = set()
    while not lines.at_end():
        line = lines.peek()
        if line.startswith(git_header.START):
            section = _read_git_section(lines, budget)
            if plain.keeps_first_folder:
                raise section.refusal("Only some paths have an a/ or b/ prefix", USE_PREFIXES)
        elif line.startswith("--- ") and lines.peek(1).startswith("+++ ") and lines.peek(2).startswith("@@"):
            section = plain.read_section(lines)
        else:
            prose.skip_line(lines)
            continue
        _check_section(section)
        prose.note(section, lines)
        files.add(section.path)
        folders.update(parents(section.path))
        if len(files) > limits.max_files or len(folders) > _FOLDERS_PER_FILE * limits.max_files:
            raise section.refusal(
                f"The diff is too large: the limit is {limits.max_files:,} files, "
                f"in {_FOLDERS_PER_FILE * limits.max_files:,} folders",
                SPLIT.format("max_files"),
            )
    if not files:
        raise refusal("The text holds no unified diff: no `diff --git` line, nor `---`, `+++` and `@@` lines")
    return prose.finish(lines)


def _read_git_section(lines: Lines, budget: Budget) -> Section:
    section = git_header.read_git_header(lines)
    if lines.peek() == binary.START:
        section.binary = binary.read_binary(lines, section, budget)
    elif lines.peek().startswith("Binary files "):
        raise section.refusal("The diff says that a binary file differs, but was made without --binary")
    else:
        section.hunks = read_hunks(lines, section)
    return section


def _check_section(section: Section) -> None:
    for path in {section.old_path, section.path}:
        check_path(path, section.line)
    for hunk in section.hunks:
        if section.action == "create" and (hunk.old or hunk is not section.hunks[0]):
            raise section.refusal("A new file takes one hunk, of added lines only", line=hunk.line)
        if section.action == "delete" and hunk.new:
            raise section.refusal("The hunk keeps or adds lines in a file that is deleted", line=hunk.line)
