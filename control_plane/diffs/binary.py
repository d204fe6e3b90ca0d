"""Git's binary sections: measured before they are inflated, and never inflated past their word."""

import base64
import re
import string
import zlib
from collections.abc import Iterator

from control_plane.diffs.budget import Budget
from control_plane.diffs.sections import Binary, Lines, Section
from control_plane.errors import Refusal

START = "GIT binary patch"
_BLOCK = re.compile(r"(literal|delta) (\d{1,20})", re.ASCII)
_LENGTHS = {letter: size for size, letter in enumerate(string.ascii_uppercase + string.ascii_lowercase, 1)}
_PIECE = 1 << 20
_DELTA_STEP_COST = 256
_SEND_WHOLE = (
    "Send the output of `git diff --binary` unchanged, with the blank line that ends each binary block."
)


def read_binary(lines: Lines, section: Section, budget: Budget) -> Binary:
    lines.take()
    forward, head = _read_block(lines, section, budget)
    if forward.is_delta:
        sizes = iter(head)
        _read_size(sizes)
        budget.grow(_read_size(sizes), section)
    if lines.peek().startswith(("literal ", "delta ")):
        _read_block(lines, section, budget)  # The way back, which git inflates too.
    return forward


def _read_block(lines: Lines, section: Section, budget: Budget) -> tuple[Binary, bytes]:
    line = lines.number
    header = _BLOCK.fullmatch(lines.take())
    if not header:
        raise _corrupt(section, "it has no `literal` or `delta` line", line)
    budget.grow(int(header[2]), section)
    pieces = []
    while row := lines.peek():
        size = _LENGTHS.get(row[0], 0)
        try:
            piece = base64.b85decode(row[1:]) if size and len(row) == 1 + (size + 3) // 4 * 5 else b""
        except ValueError:
            piece = b""
        if not piece:
            raise _corrupt(section, "a line is not base 85 of the stated length", lines.number)
        pieces.append(piece[:size])
        lines.take()
    if lines.at_end():
        raise _corrupt(section, "its closing blank line is missing", lines.taken)
    lines.take()
    block = Binary(header[1] == "delta", b"".join(pieces))
    head = _head_if_whole(block.deflated, int(header[2]))
    if head is None:
        raise _corrupt(section, "it does not inflate to its stated size", line)
    return block, head


def _head_if_whole(deflated: bytes, size: int) -> bytes | None:
    """The first bytes of a stream that inflates to exactly `size`, found a piece at a time."""
    inflater, head = zlib.decompressobj(), b""
    try:
        while size >= 0 and (piece := inflater.decompress(deflated, _PIECE)):
            head = head or piece[:20]
            size -= len(piece)
            deflated = inflater.unconsumed_tail
    except zlib.error:
        return None
    return head if inflater.eof and size == 0 else None


def _read_size(source: Iterator[int]) -> int:
    size = 0
    for shift, byte in zip(range(0, 70, 7), source, strict=False):
        size |= (byte & 127) << shift
        if byte < 128:
            break
    return size


def binary_result(section: Section, block: Binary, old: bytes, budget: Budget) -> bytes:
    """The bytes that the section carries. Git skips them if it holds an object with the promised id."""
    data = zlib.decompress(block.deflated)
    if not block.is_delta:
        return data
    source, result = iter(data), bytearray()
    _read_size(source)
    size = _read_size(source)
    for command in source:
        budget.work(_DELTA_STEP_COST, section)
        if command < 128:
            result.extend(byte for _, byte in zip(range(command), source, strict=False))
        else:
            fields = bytes(next(source, 0) if command >> bit & 1 else 0 for bit in range(7))
            start, length = int.from_bytes(fields[:4], "little"), int.from_bytes(fields[4:], "little")
            result += old[start : start + (length or 0x10000)]
        if len(result) > size:
            raise _corrupt(section, "its delta gives more than its stated size", section.line)
    return bytes(result)


def _corrupt(section: Section, why: str, line: int) -> Refusal:
    return section.refusal(f"The binary section is corrupt: {why}", _SEND_WHOLE, line)
