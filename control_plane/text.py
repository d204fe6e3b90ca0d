"""Making other people's text safe to show: it stays text, and nothing in it stays hidden."""

import hashlib
import json
import re

# Controls (but tab and LF), zero-width and bidirectional marks, fillers, tags, and undecodable bytes.
INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffb"
    "\U000e0000-\U000e0fff]"
)
_NEEDS_QUOTING = re.compile(f'["\\\\\t\n]|{INVISIBLE.pattern}')
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n"}


def decode(data: bytes) -> str:
    """Bytes as text without loss: `encode` gives the same bytes back."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def visible(text: str) -> str:
    """Spell out each character that a terminal would obey or a reader would miss."""
    return INVISIBLE.sub(_spell_out, text)


def one_line(text: str) -> str:
    return visible(text).replace("\n", "<U+000A>").replace("\t", "<U+0009>")


def _spell_out(match: re.Match[str]) -> str:
    point = ord(match[0])
    return f"<0x{point - 0xDC00:02X}>" if 0xDC80 <= point <= 0xDCFF else f"<U+{point:04X}>"


def quote_path(path: str) -> str:
    """A path on one printable line. An odd one is quoted as git quotes it, so no two look alike."""
    quoted = _NEEDS_QUOTING.sub(_escape, path)
    return path if quoted == path else f'"{quoted}"'


def _escape(match: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(match[0]) or "".join(f"\\{byte:03o}" for byte in encode(match[0]))


def code_span(text: str) -> str:
    """Markdown that shows `text` literally, inside a table cell too."""
    text = one_line(text).replace("|", "\\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def canonical_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def same_but_for_line_endings(first: bytes, second: bytes) -> bool:
    """A checkout may turn LF into CRLF, and that is no edit."""
    return first.replace(b"\r\n", b"\n") == second.replace(b"\r\n", b"\n")
