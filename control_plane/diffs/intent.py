"""What the author meant each file to become, worked out without git so that git can be held to it."""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from control_plane.diffs.binary import binary_result
from control_plane.diffs.blob_ids import BlobIds, names_blob
from control_plane.diffs.budget import Budget
from control_plane.diffs.placing import text_result
from control_plane.diffs.sections import REMAKE, SQUASH, Section, refusal
from control_plane.git.objects import FILE, LINK, Entry, make_object

_FROM_THE_ROOT = f"Check the path, which starts at the repository's root. {REMAKE}"


class File(NamedTuple):
    entry: Entry
    content: bytes


class Intent:
    """The named files, as each section in turn leaves them."""

    def __init__(
        self, base: dict[str, Entry], read: Callable[[str], bytes], algorithm: str, budget: Budget
    ) -> None:
        self._read = read
        self._algorithm = algorithm
        self._budget = budget
        self._entries = dict(base)
        self._contents: dict[str, bytes] = {}
        self._writers: dict[str, Section] = {}
        self._sources: set[str] = set()
        self._ids = BlobIds(algorithm)

    def follow(self, sections: tuple[Section, ...]) -> dict[str, File]:
        """Every named file that exists at the end."""
        for _, commit in groupby(sections, key=lambda section: section.commit):
            self._follow_commit(list(commit))
        self._ids.finish()
        return {path: File(entry, self._content(entry)) for path, entry in self._entries.items()}

    def _follow_commit(self, sections: list[Section]) -> None:
        # Within a commit, renames and copies all start from the files as they were, so names can swap.
        before = {section.old_path: self._entries.get(section.old_path) for section in sections}
        leaving = {section.old_path for section in sections if section.action in ("rename", "delete")}
        arrived: set[str] = set()
        for section in sections:
            path, action = section.path, section.action
            source = before[section.old_path] if action in ("rename", "copy") else self._entries.get(path)
            is_new = action == "create" or (section.creates_if_absent and source is None)
            if section.order_is_guessed and not _starts_from(section, source):
                cause = "The log changes the file twice, and does not show in which order the changes apply"
                raise section.refusal(cause, SQUASH)
            if source is None and not is_new:
                cause = "The diff does not apply: the file does not exist at HEAD, or was removed earlier"
                raise refusal(cause, _FROM_THE_ROOT, path=section.old_path, line=section.line)
            if is_new and section.name_is_open:
                cause = "The new file's name is ambiguous: it could end at its first space, or with the line"
                raise section.refusal(
                    cause, "End the `+++` line with a tab, or put the name in double quotes."
                )
            result = self._result(section, None if is_new else source)
            if action == "delete" or (action == "rename" and section.old_path not in arrived):
                self._entries.pop(section.old_path, None)
            if is_new or action in ("rename", "copy"):
                if path in self._entries and (path in arrived or path not in leaving):
                    fix = "Send an edit of the existing file, or choose another name."
                    raise section.refusal(
                        "The diff does not apply: it creates a file that already exists", fix
                    )
                arrived.add(path)
            if action != "delete":
                self._entries[path] = result
                self._writers[path] = section

    def _result(self, section: Section, source: Entry | None) -> Entry:
        old = self._content(source) if source else b""
        if section.action == "copy" or section.old_path in self._sources:
            self._budget.grow(len(old), section)
        if section.action != "copy":
            self._sources.add(section.old_path)
        if section.binary:
            new = binary_result(section, section.binary, old, self._budget)
        elif section.hunks:
            trusted = self._numbers_hold(section, source)
            new = text_result(section, old, self._budget, trust_numbers=trusted)
        else:
            new = old
        if section.action == "delete" and new:
            raise section.refusal("The diff does not apply: it deletes the file but not all of its lines")
        oid = make_object(self._algorithm, "blob", new).oid
        self._contents[oid] = new
        self._ids.check(section, source, oid, new)
        return Entry(_mode(section, source), oid)

    def _numbers_hold(self, section: Section, source: Entry | None) -> bool:
        """A second section for a file may count lines from before the first or from after it."""
        earlier = self._writers.get(section.old_path)
        if earlier is None or source is None or names_blob(section.old_id, source.oid):
            return True
        if section.action in ("rename", "copy") and earlier.commit == section.commit:
            return True
        repeats = [(h.old, h.new) for h in earlier.hunks] == [(h.old, h.new) for h in section.hunks]
        if repeats or (
            earlier.commit != section.commit
            and earlier.new_id
            and section.old_id not in (None, earlier.new_id)
        ):
            cause = "The file is changed twice, and this change repeats the first or does not follow from it"
            raise section.refusal(cause, SQUASH)
        return False

    def _content(self, entry: Entry) -> bytes:
        if entry.oid not in self._contents:
            self._contents[entry.oid] = self._read(entry.oid)
        return self._contents[entry.oid]


def _starts_from(section: Section, source: Entry | None) -> bool:
    """Whether the section shows that it was made from the file as it is now."""
    if source is None or section.action == "create":
        return source is None and section.action == "create"
    keeps_content = section.action != "copy" and not section.hunks and not section.old_id
    is_same_content = keeps_content or names_blob(section.old_id, source.oid)
    return is_same_content and section.old_mode in (None, source.mode)


def _mode(section: Section, source: Entry | None) -> str:
    if source is None:
        return section.new_mode or FILE
    if any(mode and (mode == LINK) != (source.mode == LINK) for mode in (section.old_mode, section.new_mode)):
        fix = "To turn a file into a link or back, delete it and create it again, as `git diff` does."
        raise section.refusal(
            "The diff does not apply: it takes a link for a file, or a file for a link", fix
        )
    return section.new_mode or source.mode
