"""Making other people's text safe to show: it stays text, and nothing in it stays hidden."""

import hashlib
import json
import re
from collections.abc import Iterator

lazy from control_plane.hidden import hidden_pattern  # Its tables would slow every command's start.

_ASCII_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f]")
# What `quote_path` and `code_span` give is signed, so this class must never change.
_ESCAPED_IN_RECORDS = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffb"
    "\U000e0000-\U000e0fff]"
)
_NEEDS_QUOTING = re.compile(f'["\\\\]|{_ESCAPED_IN_RECORDS.pattern}')
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n"}


def decode(data: bytes) -> str:
    """Bytes as text without loss: `encode` gives the same bytes back."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def hidden_positions(text: str, *, prose: bool = False) -> Iterator[int]:
    """Where `text` has a character that a terminal would obey or a reader would miss. Give whole lines."""
    if text.isascii():
        return (found.start() for found in _ASCII_CONTROL.finditer(text))
    return (found.start() for found in hidden_pattern(prose).finditer(text))


def visible(text: str, *, prose: bool = False) -> str:
    """Spell out each hidden character. Prose may also have typographic spaces and marks of direction."""
    parts, start = [], 0
    for position in hidden_positions(text, prose=prose):
        parts += [text[start:position], spell_out(text[position])]
        start = position + 1
    return "".join([*parts, text[start:]])


def one_line(text: str) -> str:
    return visible(text).replace("\n", "<U+000A>").replace("\t", "<U+0009>")


def spell_out(character: str) -> str:
    point = ord(character)
    return f"<0x{point - 0xDC00:02X}>" if 0xDC80 <= point <= 0xDCFF else f"<U+{point:04X}>"


def quote_path(path: str) -> str:
    """A path on one printable line. An odd one is quoted as git quotes it, so no two look alike."""
    quoted = _NEEDS_QUOTING.sub(_escape, path)
    return path if quoted == path else f'"{quoted}"'


def _escape(match: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(match[0]) or "".join(f"\\{byte:03o}" for byte in encode(match[0]))


def code_span(text: str) -> str:
    """Markdown that shows `text` literally, inside a table cell too."""
    text = _ESCAPED_IN_RECORDS.sub(lambda found: spell_out(found[0]), text).replace("|", "\\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    """With one full stop, whether or not its last clause brought its own."""
    return f"{text.removesuffix('.')}."


def canonical_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def same_but_for_line_endings(first: bytes, second: bytes) -> bool:
    """A checkout may turn LF into CRLF, and that is no edit."""
    return first.replace(b"\r\n", b"\n") == second.replace(b"\r\n", b"\n")
