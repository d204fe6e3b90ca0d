"""Whether a review signs."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from control_plane.checks.front_matter import read_page, split_page
from control_plane.errors import GateError
from control_plane.text import one_line

_HEADING = re.compile(r" {0,3}##[ \t]+[*_]*merged[ \t_]+verdict\b[*_ \t:=\u2013\u2014-]*(.*)", re.IGNORECASE)
_STATEMENT = re.compile(
    r"[*_` ]*(SIGN(?:[ _-]WITH[ _-]CHANGES)?)(?:[*_`]+|(?=[ \t]*(?:$|[.,:;(#\u2013\u2014]|- )))(.*)",
    re.IGNORECASE,
)
_TAKEN_BACK = re.compile(
    r"[^\W_]|[\W_]*(?:or|not|sign|reject|rejected|revise|block|blocked|veto|withheld|fail|pending)(?![^\W_])",
    re.IGNORECASE,
)
_VERDICT_KEY = re.compile(
    r"""(?:^|[{,])[ \t]*["']?(?:merged_)?verdict["']?[ \t]*:""", re.IGNORECASE | re.MULTILINE
)
_HOW_TO_SIGN = (
    "Get a review whose front matter has `merged_verdict: SIGN` or `SIGN_WITH_CHANGES`, "
    "and that states no other verdict."
)


class Signature(NamedTuple):
    verdict: Literal["SIGN", "SIGN_WITH_CHANGES"]
    names_diff: bool


def looks_like_review(content: bytes) -> bool:
    """Whether its front matter has a verdict's key, even if it is not valid YAML."""
    return bool(_VERDICT_KEY.search(split_page(content)[0]))


def read_signature(content: bytes, diff_sha: str) -> Signature:
    page = read_page(content)
    merged, plain = _word(page.get("merged_verdict")), _word(page.get("verdict"))
    if not merged and not plain:
        raise GateError("its front matter has no `merged_verdict` or `verdict`", _HOW_TO_SIGN)
    # `verdict: PASS` says only that the review was held. The merged verdict must stand elsewhere.
    stated = {merged, None if plain == "PASS" else plain, *_under_headings(page.body)} - {None}
    if not stated:
        raise GateError("it has `verdict: PASS` but no `## MERGED VERDICT` heading", _HOW_TO_SIGN)
    if stated not in ({"SIGN"}, {"SIGN_WITH_CHANGES"}):
        found = " and ".join(sorted(one_line(str(word)[:60]) for word in stated)[:4])
        problem = "it contradicts itself" if len(stated) > 1 else "it does not sign"
        raise GateError(f"{problem}: it says {found}", _HOW_TO_SIGN)
    named = page.get("diff_sha256")
    if named is not None and named.strip().lower() != diff_sha:
        raise GateError(
            "its `diff_sha256` names another diff", f"Get a review of this diff, whose SHA-256 is {diff_sha}."
        )
    return Signature("SIGN" if "SIGN" in stated else "SIGN_WITH_CHANGES", named is not None)


def _word(text: str | None) -> str | None:
    return re.sub(r"[\s-]+", "_", text.strip().upper()) if text else None


def _under_headings(body: str) -> Iterator[str | None]:
    awaited = False
    for line in _prose_lines(body):
        heading = _HEADING.match(line)
        if heading and not heading[1].strip("#* \t"):
            awaited = True
        elif heading or awaited:
            awaited = False
            yield _verdict_in(heading[1] if heading else line)


def _verdict_in(line: str) -> str | None:
    """`**SIGN** (5 of 5)` is SIGN. `SIGN or REJECT` and `Do not SIGN` are not."""
    statement = _STATEMENT.match(line.strip())
    if statement and not _TAKEN_BACK.match(statement[2]):
        return _word(statement[1])
    return line.strip()


def _prose_lines(body: str) -> Iterator[str]:
    """Lines that are not blank, commented out or quoted as code."""
    fence = None
    for line in re.sub(r"<!--.*?(?:-->|\Z)", "", body, flags=re.DOTALL).split("\n"):
        marker = re.match(r" {0,3}(`{3,}|~{3,})", line)
        if marker and (fence is None or marker[1].startswith(fence)):
            fence = None if fence else marker[1]
        elif fence is None and line.strip():
            yield line
