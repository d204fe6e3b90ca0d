"""Git's packet lines, each of which starts with its length in four hex digits."""

import re
from collections.abc import Iterator

from control_plane.errors import Refusal

FLUSH = b"0000"
_LONGEST_PAYLOAD = 65_515
DATA, PROGRESS = b"\1", b"\2"


def malformed(what: str) -> Refusal:
    return Refusal("git", f"This is not git's protocol: {what}.", "Use stock git, 2.20 or newer.")


def packet(payload: bytes) -> bytes:
    return b"%04x%b" % (len(payload) + 4, payload)


def in_band(band: bytes, data: bytes) -> bytes:
    return b"".join(
        packet(band + data[at : at + _LONGEST_PAYLOAD]) for at in range(0, len(data), _LONGEST_PAYLOAD)
    )


def read_packets(data: bytes) -> Iterator[tuple[bytes | None, int]]:
    """Each payload, or None for a flush, with the place where it ends."""
    at = 0
    while at < len(data):
        size = int(head, 16) if re.fullmatch(b"[0-9a-fA-F]{4}", head := data[at : at + 4]) else -1
        if size and not 4 <= size <= len(data) - at:
            raise malformed("a packet's length is wrong")
        start, at = at + 4, at + (size or 4)
        yield data[start:at] if size else None, at
