"""A diff once it is read: one section per file, and how to point at a fault in it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from control_plane.errors import Refusal
from control_plane.text import quote_path

REMAKE = "Edit a checkout of HEAD and send what `git add -A && git diff --cached --binary` prints."
SQUASH = "Squash the series into one diff: `git diff --binary BASE TIP`."
_LONGEST_SHOWN_PATH = 300

Action = Literal["edit", "create", "delete", "rename", "copy"]


def refusal(cause: str, how_to_fix: str = REMAKE, *, path: str | None = None, line: int = 0) -> Refusal:
    if path and len(path) > _LONGEST_SHOWN_PATH:
        path = f"{path[:_LONGEST_SHOWN_PATH]}..."
    place = ", ".join(filter(None, [path and quote_path(path), f"line {line} of the diff" if line else None]))
    return Refusal("diff", f"{cause} ({place})." if place else f"{cause}.", how_to_fix)


class Hunk(NamedTuple):
    line: int
    start: int
    """How many lines of the old file come before it, by its own header."""
    old: bytes
    new: bytes
    added: str
    pinned_to_start: bool
    pinned_to_end: bool


class Binary(NamedTuple):
    is_delta: bool
    deflated: bytes


@dataclass
class Section:
    """What a diff says about one file. Paths are equal unless the file is renamed or copied."""

    line: int
    action: Action
    old_path: str
    path: str
    old_mode: str | None = None
    new_mode: str | None = None
    old_id: str | None = None
    new_id: str | None = None
    hunks: tuple[Hunk, ...] = ()
    binary: Binary | None = None
    creates_if_absent: bool = False
    """Without git's headers, filling an empty file and creating one look alike."""
    name_is_open: bool = False
    """The name has a space and nothing marks its end. GNU patch stops at the space, and git reads on."""
    ignored_names: tuple[str, ...] = ()
    """What its `---` line could name instead. That is some copy of the author's, unless the tree has it."""
    odd_prefixes: tuple[str, ...] = ()
    """First folders that git drops from the names, and that the author may have meant."""
    has_two_prefixes: bool = False
    commit: int = 0
    order_is_guessed: bool = False
    """Its log could be read in either order, so it must prove that it starts from the file as it is."""
    bullets: dict[bytes, int] = field(default_factory=dict)
    """Prose after the last hunk that could also be read as removed lines, with its line numbers."""

    def refusal(self, cause: str, how_to_fix: str = REMAKE, line: int = 0) -> Refusal:
        return refusal(cause, how_to_fix, path=self.path, line=line or self.line)


class Lines:
    """A cursor over the diff, which is split on LF alone."""

    def __init__(self, text: str) -> None:
        self.all = text.split("\n")[:-1]
        self.taken = 0

    @property
    def number(self) -> int:
        """The number of the next line."""
        return self.taken + 1

    def at_end(self) -> bool:
        return self.taken >= len(self.all)

    def peek(self, ahead: int = 0) -> str:
        index = self.taken + ahead
        return self.all[index] if index < len(self.all) else ""

    def take(self) -> str:
        line = self.peek()
        self.taken += 1
        return line
