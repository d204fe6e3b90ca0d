"""The two-line header of `diff -u`, difflib, svn and hg, from which git has to guess the file."""

import re

from control_plane.diffs.git_header import take_header_line
from control_plane.diffs.hunks import read_hunks
from control_plane.diffs.names import (
    NO_FILE,
    USE_PREFIXES,
    check_path,
    odd_ones,
    require_relative,
    two_files_refusal,
    unquote,
)
from control_plane.diffs.sections import Lines, Section, refusal

_DATE_AFTER_SPACE = re.compile(r" (?:\d\d)?\d\d-\d\d-\d\d(?: \d\d:\d\d:\d\d(?:\.\d+)?)?(?: [-+]\d\d:?\d\d)?$")
_ABSENT = re.compile(r"1970-01-01|1969-12-31|:00 19(?:69|70)|\(nonexistent\)")
_BACKUP_SUFFIXES = ("", "~", ".orig", ".bak", ".old", ".new")


class PlainHeaders:
    """Reads sections in order, because git's guess at the prefix carries over from one to the next."""

    def __init__(self) -> None:
        self.keeps_first_folder = False

    def read_section(self, lines: Lines) -> Section:
        line = lines.number
        old, _ = _name_and_stamp(take_header_line(lines), line)
        new, stamp = _name_and_stamp(take_header_line(lines), line + 1)
        names = [name for name in (old, new) if name != NO_FILE]
        if not names:
            raise refusal(f"Both sides of the header are {NO_FILE}", line=line)
        self.keeps_first_folder |= "/" not in new
        prefixes = self._prefixes(names, line)
        paths = [name.partition("/")[2] if prefixes else name for name in names]
        # Git takes the new name, unless that is the old one with something added.
        path = paths[0] if paths[-1].startswith(paths[0]) else paths[-1]
        section = Section(line, "edit", path, path, has_two_prefixes=len(set(prefixes)) == 2)
        if not (old.startswith(("a/", NO_FILE)) and new.startswith(("b/", NO_FILE))):
            section.odd_prefixes = odd_ones(*prefixes)
        section.hunks = read_hunks(lines, section)
        if old == NO_FILE:
            section.action = "create"
        elif new == NO_FILE or (_ABSENT.search(stamp) and not any(hunk.new for hunk in section.hunks)):
            section.action = "delete"
        else:
            section.creates_if_absent = not any(hunk.old for hunk in section.hunks)
        if not all(other.startswith(path) and other[len(path) :] in _BACKUP_SUFFIXES for other in paths):
            if section.action == "delete" or section.creates_if_absent:
                raise two_files_refusal(section)
            check_path(paths[0], line)
            section.ignored_names = (paths[0], old)
        if section.action == "create" or section.creates_if_absent:
            section.name_is_open = " " in new and not stamp and lines.all[line][-1] not in '"\t'
        return section

    def _prefixes(self, names: list[str], line: int) -> list[str]:
        """The folders that git drops from the names."""
        prefixes = [name.partition("/")[0] for name in names if "/" in name]
        if self.keeps_first_folder:
            if {"a", "b"}.isdisjoint(prefixes):
                return []
            raise refusal("Only some paths have an a/ or b/ prefix", USE_PREFIXES, path=names[-1], line=line)
        if len(prefixes) < len(names):
            raise refusal("The path has no a/ and b/ prefix", USE_PREFIXES, path=names[-1], line=line)
        return prefixes


def _name_and_stamp(header: str, line: int) -> tuple[str, str]:
    written, tab, stamp = header[4:].partition("\t")
    if not tab and (date := _DATE_AFTER_SPACE.search(written)):
        written, stamp = written[: date.start()].rstrip(" "), date[0]
    if written.rstrip(" ") == NO_FILE:
        return NO_FILE, stamp
    name = unquote(written)
    require_relative(name, line)
    if not name or (name == written and ("\\" in name or name != name.strip(" "))):
        cause = "The file name is missing, or has a backslash or a space around it"
        raise refusal(cause, USE_PREFIXES, path=name, line=line)
    return name, stamp
