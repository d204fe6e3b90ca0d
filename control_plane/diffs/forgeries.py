"""Files that a reader of the public record could take for the gate's own."""

import re
import unicodedata
from functools import cache, lru_cache

import regex

from control_plane.diffs.lookalikes import as_read
from schemas.public_folder import BUNDLE_FOLDERS

_OWN_NAMES = ("uni_authored", ".intoto.json")
_NOT_A_LETTER = regex.compile(r"[^\p{L}\p{N}]|\p{Default_Ignorable_Code_Point}")
_FOREIGN = re.compile(r"[^\x00-\x7f]")
_ALIKE = str.maketrans("i10", "llo")
_RECEIPT_KEYS = re.compile(rb"^(verdict|tag|diff_sha):", re.MULTILINE)
_ENVELOPE = re.compile(rb'"payloadType"\s*+:\s*+"application\\?/vnd\.in-toto')
_LEADING = b"\xef\xbb\xbf \t\r\n"


def passes_for_record(path: str, content: bytes) -> bool:
    """Whether it lies in what looks like a published folder, and has a receipt's or attestation's look."""
    names = path.split("/")
    for folder in (folder.split("/") for folder in BUNDLE_FOLDERS):
        if (inner := names[len(folder) :]) and all(map(_reads_as, names, folder, strict=False)):
            return _has_own_form(content) or any(_mentions(name, own) for name in inner for own in _OWN_NAMES)
    return False


def _has_own_form(content: bytes) -> bool:
    content = content.lstrip(_LEADING)
    if content.startswith(b"---"):
        return set(_RECEIPT_KEYS.findall(content.partition(b"\n---")[0])) == {b"verdict", b"tag", b"diff_sha"}
    return content.startswith(b"{") and bool(_ENVELOPE.search(content))


def _reads_as(name: str, own: str) -> bool:
    return len(_outline(name)) == len(_outline(own)) and _mentions(name, own)


def _mentions(name: str, own: str) -> bool:
    """No table has every look-alike, so a minority of foreign letters may stand for any."""
    name, own = _outline(name), _outline(own)
    if "?" not in name:
        return own in name
    return any(2 * found.count("?") < len(own) for found in _loosely(own).findall(name))


@cache
def _loosely(outline: str) -> re.Pattern[str]:
    return re.compile(f"(?=({''.join(f'[{letter}?]' for letter in outline)}))")


@lru_cache(maxsize=1024)
def _outline(name: str) -> str:
    """Its letters and digits as they look, without case or accents. Each foreign letter becomes `?`."""
    read = unicodedata.normalize("NFD", as_read(unicodedata.normalize("NFD", name))).replace("|", "l")
    return _FOREIGN.sub("?", _NOT_A_LETTER.sub("", read)).lower().translate(_ALIKE)
