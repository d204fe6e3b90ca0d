"""The eight public tools. A docstring is the tool's description, and its signature the input schema."""

import asyncio
import base64
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from io import BufferedReader
from typing import Annotated, Any

from pydantic import Field

from public_mcp.folder import MOST_BUNDLES, PublicFolder
from public_mcp.markers import ReadOnly
from schemas.public_folder import LEDGER, MAX_BUNDLE_BYTES, SHARD_DIGITS, Finding
from schemas.replies import flat_reply, nested_reply

Reply = dict[str, Any]
Tool = Callable[..., Awaitable[Reply]]
Offset = Annotated[int, Field(ge=0, description="0, or the last reply's `next_offset`.")]

_SMALLER = "For a smaller page. A model's client shows about 10000 bytes whole."
_LONGEST_CHARACTER = 4
LEDGER_PAGE_BYTES = 2 << 20
NO_LEDGER = f"No ledger is published: the repository has no readable {LEDGER}."
NO_SUCH_BUNDLE = "That is not the SHA-256 of a published evidence bundle. list_evidence_bundles gives them."


@ReadOnly()
async def get_show_state(folder: PublicFolder) -> Reply:
    """The show's air level, program scene, whether it is streaming, and the size of the colony."""
    return _reply(folder, folder.finding("show_state"), "C")


@ReadOnly()
async def list_scenes(folder: PublicFolder) -> Reply:
    """The names of the show's scenes."""
    return _reply(folder, folder.finding("scenes"), "C")


@ReadOnly()
async def get_health(folder: PublicFolder) -> Reply:
    """Whether obs, restreamer, phoenix, colony and node2 answered a probe in the last 30 seconds."""
    return _reply(folder, folder.finding("health"), "C")


@ReadOnly()
async def get_gate_log(
    folder: PublicFolder,
    offset: Offset = 0,
    max_bytes: Annotated[int, Field(gt=0, le=LEDGER_PAGE_BYTES, description=_SMALLER)] = LEDGER_PAGE_BYTES,
) -> Reply:
    """The ledger of gates, verbatim, in whole lines and up to 2 MiB at a time. The last row with a given
    name is that gate's state. `sha256` and `size` are of the whole file, which GET /gates.ndjson serves."""
    ledger = folder.open(LEDGER)
    if ledger is None:
        return _reply(folder, {"reason": NO_LEDGER}, "B")
    return await asyncio.to_thread(_ledger_page, folder, ledger, offset, max_bytes)


@ReadOnly()
async def list_evidence_bundles(
    folder: PublicFolder,
    cursor: Annotated[
        str | None,
        Field(pattern=f"^[0-9a-f]{{{SHARD_DIGITS},64}}$", description="The last reply's `next_cursor`."),
    ] = None,
    limit: Annotated[
        int,
        Field(
            gt=0, le=MOST_BUNDLES, description="For a smaller page. A model's client shows about 50 whole."
        ),
    ] = MOST_BUNDLES,
) -> Reply:
    """The path, SHA-256 and size of each published receipt and attestation, a page at a time."""
    bundles, next_cursor = await asyncio.to_thread(folder.page, cursor or "0", limit)
    result = {"bundles": [bundle._asdict() for bundle in bundles], "next_cursor": next_cursor}
    return _reply(folder, {"result": result}, "B")


@ReadOnly()
async def read_evidence_bundle(
    folder: PublicFolder,
    bundle_sha: Annotated[str, Field(description="A `sha256` from list_evidence_bundles.")],
    offset: Offset = 0,
    max_bytes: Annotated[
        int, Field(ge=_LONGEST_CHARACTER, le=MAX_BUNDLE_BYTES, description=_SMALLER)
    ] = MAX_BUNDLE_BYTES,
) -> Reply:
    """One receipt or attestation by its SHA-256, which is checked again on each read. It comes whole,
    unless `max_bytes` asks for pages. `sha256` and `size` are of the whole file."""
    found = folder.read_bundle(bundle_sha)
    if found is None:
        return refusal(folder, NO_SUCH_BUNDLE)
    bundle, content = found
    is_text = _is_text(content)
    if offset > len(content) or (is_text and _is_inside_character(content, offset)):
        return refusal(folder, "No page of that bundle starts at that offset. Give 0, or a `next_offset`.")
    end = min(offset + max_bytes, len(content))
    while is_text and _is_inside_character(content, end):
        end -= 1
    page = content[offset:end]
    result = bundle._asdict() | {
        "encoding": "utf-8" if is_text else "base64",
        "content": (page if is_text else base64.b64encode(page)).decode(),
        "next_offset": end if end < len(content) else None,
    }
    return _reply(folder, {"result": result}, "B")


@ReadOnly()
async def get_public_manifest(folder: PublicFolder) -> Reply:
    """The files that a stranger needs to derive a gate again, hashed at the newest public-* tag."""
    return _reply(folder, folder.finding("manifest", expires=False), "B")


@ReadOnly()
async def get_self_audit(folder: PublicFolder) -> Reply:
    """The control plane's uni_self_audit, verbatim: a flat reply, not an envelope. It has the public key
    that verifies attestations. `novelty_gain` is an information-gain term, not a felt state."""
    finding = folder.finding("self_audit")
    return finding.get("result") or flat_reply(
        "uni_self_audit",
        ok=False,
        data={"reason": finding["reason"]},
        evidence_class="pending",
        git_commit=folder.git_commit(),
        help="The public server wrote this reply, since it has no current self-audit to pass on.",
        docs="docs/status.md",
        how_to_fix="Try again later. The ledger and the evidence bundles can still be read.",
    )


TOOLS: tuple[Tool, ...] = (
    get_show_state,
    list_scenes,
    get_health,
    get_gate_log,
    list_evidence_bundles,
    read_evidence_bundle,
    get_public_manifest,
    get_self_audit,
)


def refusal(folder: PublicFolder, reason: str, **more: object) -> Reply:
    """The reply to a call that cannot be served as it was made."""
    result = {"reason": reason, **more}
    return nested_reply(result, evidence_class="Sec", git_commit=folder.git_commit(), refused=True)


def _reply(folder: PublicFolder, finding: Finding, evidence_class: str, note: str | None = None) -> Reply:
    reason = finding.get("reason")
    return nested_reply(
        finding.get("result", {"reason": reason}),
        evidence_class="pending" if reason else evidence_class,
        git_commit=folder.git_commit(),
        help={key: text for key, text in (("reason", reason), ("note", note)) if text},
        refused="result" not in finding,
    )


def _ledger_page(folder: PublicFolder, ledger: BufferedReader, offset: int, max_bytes: int) -> Reply:
    with ledger:
        sha256, size = hashlib.file_digest(ledger, "sha256").hexdigest(), ledger.tell()
        ledger.seek(max(min(offset, size) - 1, 0))
        if offset > size or (offset and ledger.read(1) != b"\n" and offset < size):
            return refusal(
                folder, "No line of the ledger starts at that offset. It may have changed: start at 0."
            )
        page = ledger.readline(LEDGER_PAGE_BYTES)  # Even if over `max_bytes`, so that a caller gets further.
        page += ledger.read(max(0, max_bytes - len(page)))
        if offset + len(page) < size:
            page = page[: page.rfind(b"\n") + 1]
            if not page:
                ledger.readline()
                reason = "The line at that offset is over 2 MiB. Skip it, or GET /gates.ndjson."
                return refusal(folder, reason, next_offset=ledger.tell() if ledger.tell() < size else None)
    end, text = offset + len(page), page.decode(errors="replace")
    result = {"text": text, "sha256": sha256, "size": size, "next_offset": end if end < size else None}
    note = "Bytes that are not UTF-8 show as U+FFFD. GET /gates.ndjson has the exact bytes."
    return _reply(folder, {"result": result}, "B", None if text.encode() == page else note)


def _is_text(content: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        return "\0" not in content.decode()
    return False


def _is_inside_character(text: bytes, offset: int) -> bool:
    return offset < len(text) and text[offset] >> 6 == 0b10
