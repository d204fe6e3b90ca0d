"""The "Replaced by UNI" table in DEPLOYED_STATE.md. People edit this file, so all other bytes stay."""

import re
from collections.abc import Sequence

from control_plane.errors import GateError
from control_plane.record.attestation import Landing
from control_plane.record.paths import DEPLOYED_STATE
from control_plane.record.shared_file import line_ending, require_utf8
from control_plane.text import code_span, encode, quote_path

_TITLE = b"## Replaced by UNI"
_HEADER = [
    b"| Tag | Files touched | MERGED VERDICT receipt | Date | Evidence class |",
    b"|---|---|---|---|---|",
]
_FILES_SHOWN = 20
_GAP = rb"(?:[ \t]|\xc2\xa0)+"  # Pasted text brings no-break spaces.
_PHRASE = rb"[*_]*replaced%bby%buni[^\n]*" % (_GAP, _GAP)
_FENCE_OR_TITLE = re.compile(
    rb"^(?:\xef\xbb\xbf)? {0,3}(?:(?P<fence>```|~~~)|(?P<level>#{1,6})%b%b|%b\n[=-]{2,}[ \t\r]*$)"
    % (_GAP, _PHRASE, _PHRASE),
    re.IGNORECASE | re.MULTILINE,
)
_RULE_OR_HEADING = re.compile(
    rb"^ {0,3}(?:(?P<level>#{1,6})[ \t]|(?=[^\n]*\|)(?=[^\n]*-)[-:| \t]+\r?$)", re.MULTILINE
)
_AFTER_LAST_ROW = re.compile(rb"\n(?![^\n|]*\|)")
_ROW = re.compile(rb"^[|` \t]*(uni-authored/[0-9-]{10}/[0-9a-f]{8})[` \t]*\|(.*)", re.MULTILINE)
_PLACEHOLDER = re.compile(rb"[| \t]*[_*]\(none yet[^\n]*\n", re.IGNORECASE)


def render_row(landing: Landing) -> bytes:
    files = [code_span(file.path) for file in landing.files[:_FILES_SHOWN]]
    if len(landing.files) > _FILES_SHOWN:
        files.append(f"and {len(landing.files) - _FILES_SHOWN} more")
    cells = [
        code_span(landing.tag),
        ", ".join(files),
        code_span(quote_path(landing.review.path)),
        f"{landing.landed_at:%Y-%m-%d}",
        "A" if landing.verdict == "PASS" else f"A (verdict: {landing.verdict})",
    ]
    return encode(f"| {' | '.join(cells)} |")


def with_rows(page: bytes | None, landings: Sequence[Landing]) -> bytes:
    """The page with a row for each landing that lacks one."""
    original = page or b"# Deployed state\n"
    require_utf8(DEPLOYED_STATE, original)
    if b"\r" in original and b"\n" not in original:
        raise GateError(f"The lines of {DEPLOYED_STATE} end in CR alone.", "Save it with LF or CRLF endings.")
    eol = line_ending(original)
    text, start, end = _with_table(original if original.endswith(b"\n") else original + eol, eol)
    if len(landings) == 1:
        lacking = [landing for landing in landings if text.find(landing.tag.encode(), start, end) < 0]
    else:
        listed = verdicts_by_tag(text[start:end])
        lacking = [landing for landing in landings if landing.tag not in listed]
    if not lacking:
        return original
    placeholder = _PLACEHOLDER.match(text, start, end)
    kept = text[placeholder.end() if placeholder else start : end]
    after = text[end:] if original.endswith(b"\n") else text[end:].removesuffix(eol)
    return b"".join([text[:start], kept, *(render_row(landing) + eol for landing in lacking), after])


def verdicts_by_tag(page: bytes) -> dict[str, list[str]]:
    """The verdict that each landing's row shows. People may add remarks and columns of their own."""
    verdicts: dict[str, list[str]] = {}
    for tag, rest in _ROW.findall(page):
        shown = re.search(rb"\(verdict: (\w+)\)", re.sub(rb"(`+).+?\1", b"", rest))
        verdicts.setdefault(tag.decode(), []).append(shown[1].decode() if shown else "PASS")
    return verdicts


def _with_table(text: bytes, eol: bytes) -> tuple[bytes, int, int]:
    """The page, given a heading and a table if it lacks them, and where the table's rows start and end."""
    title = _find_title(text)
    if title is None:
        return _with_table(text + eol + _TITLE + eol, eol)
    section_end = len(text)
    for found in _RULE_OR_HEADING.finditer(text, title.end()):
        if not found["level"]:
            last = _AFTER_LAST_ROW.search(text, found.end())
            return text, found.end() + 1, last.end() if last else len(text)
        if len(found["level"]) <= len(title["level"] or b"##"):
            section_end = found.start()
            break
    before, after = text[:section_end], text[section_end:]
    head = before + (b"" if before.endswith(eol * 2) else eol) + eol.join(_HEADER) + eol
    return head + (eol + after if after else b""), len(head), len(head)


def _find_title(text: bytes) -> re.Match[bytes] | None:
    fence, quoted = None, None
    for found in _FENCE_OR_TITLE.finditer(text):
        if found["fence"] and fence in (None, found["fence"]):
            fence, quoted = None if fence else found["fence"], None
        elif not found["fence"] and fence is None:
            return found
        elif not found["fence"]:
            quoted = quoted or found
    return quoted  # A fence that never closes quotes nothing.
