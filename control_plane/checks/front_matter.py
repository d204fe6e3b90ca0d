"""The YAML block at the top of a spec or a review."""

import re
from typing import NamedTuple

import yaml

from control_plane.errors import GateError

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_MAX_CHARACTERS = 65536


class Page(NamedTuple):
    fields: list[tuple[str, str | None]]  # In order, with repeats; None for a list or a table.
    body: str

    def get(self, key: str) -> str | None:
        """A field's text exactly as written, never read as a number, a date or a boolean."""
        values = {value for name, value in self.fields if name == key}
        if None in values:
            raise GateError(f"its `{key}` is a list or a table", f"Write `{key}` as text, in quotes.")
        if len(values) > 1:
            raise GateError(f"its front matter has conflicting values for `{key}`", f"Keep one `{key}` line.")
        return next(iter(values), None)


def read_page(content: bytes) -> Page:
    if b"\0" in content[:64]:
        raise GateError("it is not UTF-8 text (it may be UTF-16)", "Save the file as UTF-8.")
    block, body = split_page(content)
    return Page(_fields(block), body)


def split_page(content: bytes) -> tuple[str, str]:
    """The front matter's text, which may be empty, and the body."""
    text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", "surrogateescape"))
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or not closing:
        return "", text
    return text[opening.end() : closing.start()], text[closing.end() :]


def _fields(block: str) -> list[tuple[str, str | None]]:
    if len(block) > _MAX_CHARACTERS:
        raise GateError(f"its front matter is over {_MAX_CHARACTERS:,} characters", "Shorten it.")
    try:
        # Nodes, not objects: they keep repeated keys, and never expand an alias.
        root = yaml.compose(block, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        # Only the place: the library's own message quotes the text.
        mark = getattr(error, "problem_mark", None)
        raise GateError(
            f"its front matter is not valid YAML in UTF-8{f', at its line {mark.line + 1}' if mark else ''}",
            "Save it as UTF-8, write `key: value` lines, and quote any value that holds a colon.",
        ) from error
    if not isinstance(root, yaml.MappingNode):
        return []
    return [
        (key.value.strip().lower(), value.value if isinstance(value, yaml.ScalarNode) else None)
        for key, value in root.value
        if isinstance(key, yaml.ScalarNode)
    ]
