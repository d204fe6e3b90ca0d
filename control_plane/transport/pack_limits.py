"""What a pushed pack would cost, found before git unpacks any of it."""

import zlib

from control_plane.config.gate import DiffConfig
from control_plane.errors import Refusal
from control_plane.transport.packets import malformed

_OBJECTS_PER_FILE = 20
_OFFSET_DELTA, _REF_DELTA = 6, 7
_STEP = 1 << 16


def too_large(what: str, limit: int, key: str = "max_push_bytes") -> Refusal:
    return Refusal(
        "diff",
        f"The push is too large: it has over {limit:,} {what}.",
        f"Squash or split the change, or ask the operator to raise `diff.{key}` in the config.",
    )


def require_within_limits(pack: bytes, id_bytes: int, limits: DiffConfig) -> None:
    if pack[:4] != b"PACK":
        raise malformed("the push holds no pack")
    count, at, total = int.from_bytes(pack[8:12]), 12, 0
    if count > (most := _OBJECTS_PER_FILE * limits.max_files):
        raise too_large("objects", most, "max_files")
    try:
        for _ in range(count):
            kind = pack[at] >> 4 & 7
            size, at = _number(pack, at, first_bits=4)
            at = _number(pack, at)[1] if kind == _OFFSET_DELTA else at + id_bytes * (kind == _REF_DELTA)
            total += size
            if total <= limits.max_push_bytes:
                start, at = _inflate(pack, at, size)
                if kind in (_OFFSET_DELTA, _REF_DELTA):  # It starts with its base's size, then its result's.
                    total += _number(start, _number(start, 0)[1])[0]
            if total > limits.max_push_bytes:
                raise too_large("bytes once unpacked", limits.max_push_bytes)
    except (IndexError, zlib.error) as error:
        raise malformed("the pack is damaged") from error


def _number(data: bytes, at: int, first_bits: int = 7) -> tuple[int, int]:
    """A number in as many bytes as it needs, and where it ends."""
    value, shift = data[at] & (1 << first_bits) - 1, first_bits
    while data[at] & 128:
        if shift > 63:
            raise IndexError
        at += 1
        value, shift = value | (data[at] & 127) << shift, shift + 7
    return value, at + 1


def _inflate(pack: bytes, at: int, size: int) -> tuple[bytes, int]:
    """The first bytes of the stream's content, and where the stream ends."""
    inflater, start, left = zlib.decompressobj(), b"", size
    while not inflater.eof:
        piece = inflater.unconsumed_tail
        if not piece:
            piece = pack[at : at + min(_STEP, size + 64)]
            at += len(piece)
        content = inflater.decompress(piece, _STEP)
        start, left = start + content[: 32 - len(start)], left - len(content)
        if left < 0 or not (piece or content):
            raise IndexError
    return start, at - len(inflater.unused_data)
