"""Git's own diff, split by file. Proposed text never comes here: `diffs` reads that, strictly."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from control_plane.diffs.names import unquote
from control_plane.git.objects import EXECUTABLE, FILE, LINK
from control_plane.text import quote_path

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?")
_FIELD = re.compile(r"^(\w+ (?:file )?mode|rename \w+|index|Binary) (.*)", re.MULTILINE)
_IMAGES = {"jpg": "image/jpeg"} | {name: f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif")}
_MODES = {FILE: "plain file", EXECUTABLE: "executable", LINK: "symbolic link"}


class Span(NamedTuple):
    """A hunk's lines on each side."""

    old: range
    new: range

    @classmethod
    def at(cls, body: str, start: int) -> Span | None:
        header = _HUNK.match(body, start)
        return header and cls(_numbers(*header.group(1, 2)), _numbers(*header.group(3, 4)))


def _numbers(first: str, length: str | None) -> range:
    count = int(length or 1)
    start = int(first) + (count == 0)  # An empty side names the line before it.
    return range(start, start + count)


@dataclass(frozen=True)
class ChangedFile:
    path: str  # Both paths are as `quote_path` gives them.
    renamed_from: str | None
    change: str
    mode_note: str | None  # Unless it is, and was, a plain file.
    is_binary: bool
    hunks: str
    added: int
    removed: int

    @property
    def image_type(self) -> str | None:
        """Only of the kinds that cannot hold a script."""
        return _IMAGES.get(unquote(self.path).rpartition(".")[2].lower()) if self.is_binary else None


def split_diff(diff: str) -> list[ChangedFile]:
    """A file that becomes a link, or the reverse, appears twice: deleted, then added."""
    # Each line of a file's content comes after a sign, so none can pose as a header.
    return [_read_file(f"{part}\n") for part in f"\n{diff}".removesuffix("\n").split("\ndiff --git ")[1:]]


def _read_file(section: str) -> ChangedFile:
    header, marker, rest = section.partition("\n@@ ")
    names, _, lines = header.partition("\n")
    fields = dict(_FIELD.findall(lines))
    if renamed_from := fields.get("rename from"):
        change, path = "renamed", unquote(fields["rename to"])
    else:
        change = "added" if "new file mode" in fields else "modified"
        change = "deleted" if "deleted file mode" in fields else change
        path = unquote(names[: len(names) // 2]).removeprefix("a/")
    return ChangedFile(
        path=quote_path(path),
        renamed_from=renamed_from and quote_path(unquote(renamed_from)),
        change=change,
        mode_note=_mode_note(fields),
        is_binary="Binary" in fields,
        hunks=marker[1:] + rest,
        added=rest.count("\n+"),
        removed=rest.count("\n-"),
    )


def _mode_note(fields: dict[str, str]) -> str | None:
    if "old mode" in fields:
        return " → ".join(_MODES.get(fields[key], fields[key]) for key in ("old mode", "new mode"))
    unchanged = fields.get("index", "").partition(" ")[2]
    mode = fields.get("new file mode") or fields.get("deleted file mode") or unchanged or FILE
    return None if mode == FILE else _MODES.get(mode, mode)
