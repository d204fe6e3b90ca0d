"""Names and lines that are not what they look like."""

import posixpath
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from control_plane.diffs.lookalikes import as_read, mixed_words, shape, twin_words
from control_plane.diffs.names import parents
from control_plane.git.splice import Listing
from control_plane.text import hidden_positions, one_line, quote_path, spell_out

_LONGEST_SHOWN = 40


class Disguise(NamedTuple):
    kind: str
    message: str
    line: int | None = None


def disguises_in_text(text: str, file: bytes, *, prose: bool) -> Iterator[Disguise]:
    """The first of each kind in `text`, which holds the new lines of `file`."""
    found = [next(hidden_positions(text, prose=prose), -1), text.find("\ufffd")]
    if (position := min((each for each in found if each >= 0), default=None)) is not None:
        line, first = text.count("\n", 0, position) + 1, spell_out(text[position])
        message = f"Adds invisible, bidirectional or undecodable characters, first {first} on line {line}."
        yield Disguise("invisible", message, line)
    if prose or text.isascii():
        return
    words = next(mixed_words(text), None), next(twin_words(text, file), None)
    if word := min(filter(None, words), key=lambda word: word.start(), default=None):
        line = text.count("\n", 0, word.start()) + 1
        message = f"Adds a word with look-alike letters, {_unmasked(word[0])}, on line {line}."
        yield Disguise("lookalike", message, line)


class NameJudge:
    """Judges new paths, given the new listing of each folder above them."""

    def __init__(self, folders: Mapping[str, Listing]) -> None:
        self._folders = folders
        self._twins: dict[str, dict[str, str]] = {}

    def disguises(self, path: str) -> Iterator[Disguise]:
        if (shown := one_line(path)) != path:
            first = next(c for c, seen in zip(path, shown, strict=False) if c != seen)
            message = f"Has an invisible, control or bidirectional character in its name, {spell_out(first)}."
            yield Disguise("invisible", message)
        elif " /" in f"{path}/" or "/ " in f"/{path}":
            yield Disguise("invisible", "Has a space at the start or the end of a name in its path.")
        if pose := next(chain(self._namesakes(path), _posing_parts(path)), None):
            yield Disguise("lookalike", pose)

    def _namesakes(self, path: str) -> Iterator[str]:
        for folder, name in map(posixpath.split, [*parents(path), path]):
            if folder not in self._twins:
                self._twins[folder] = _twins_among(self._folders.get(folder, {}))
            if twin := self._twins[folder].get(name):
                yield f"Has a name, {_unmasked(name)}, that looks like that of {quote_path(twin)} beside it."


def _twins_among(listing: Listing) -> dict[str, str]:
    if all(map(str.isascii, listing)):
        return {}
    twins: dict[str, str] = {}
    first_of: dict[str, str] = {}
    for name in listing:
        first = first_of.setdefault(shape(name), name)
        if first != name and not (first + name).isascii():
            twins[name], twins[first] = first, name
    return twins


def _posing_parts(path: str) -> Iterator[str]:
    if path.isascii():
        return
    for word in mixed_words(path):
        yield f"Has look-alike letters in its name: {_unmasked(word[0])}."
    for sign in path:
        if not sign.isascii() and not sign.isalnum() and as_read(sign) in ("/", "."):
            yield f"Has a character in its name, {spell_out(sign)}, that looks like `{as_read(sign)}`."


def _unmasked(word: str) -> str:
    shown = "".join(c if c.isascii() else spell_out(c) for c in word[:_LONGEST_SHOWN])
    return f"`{one_line(shown)}{'...' if word[_LONGEST_SHOWN:] else ''}`"
