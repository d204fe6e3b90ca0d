"""Clones and fetches, which give nothing that the served branches do not reach."""

import re
from collections.abc import Iterator

from control_plane.errors import Forbidden, describe
from control_plane.git.serving import ServedRefs
from control_plane.text import encode
from control_plane.transport.packets import FLUSH, malformed, packet, read_packets

_NAMES_A_COMMIT = re.compile(rb"(want|have|shallow) ([0-9a-f]{64}|[0-9a-f]{40})(?: [ -~]*)?\n?")
_NAMES_NONE = re.compile(rb"(?:done|deepen \d+|deepen-since \d+|deepen-not (?:refs/heads/)?[^\s~^:@]+)\n?")


def advertise_for_fetch(served: ServedRefs) -> bytes:
    return packet(b"# service=git-upload-pack\n") + FLUSH + served.advertisement()


def answer_fetch(served: ServedRefs, request: bytes) -> Iterator[bytes]:
    """The request is checked at once, and the answer is made as it is read."""
    lines = [(line, line and _NAMES_A_COMMIT.fullmatch(line)) for line, _ in read_packets(request)]
    if any(line is not None and not named and not _NAMES_NONE.fullmatch(line) for line, named in lines):
        raise malformed("a line of the request is unknown")
    reached = served.reached_commits({named[2].decode() for _, named in lines if named})
    kept = []
    for line, named in lines:
        # Git would also confirm a `have`, and make deltas against it, or send the parents of a `shallow`.
        if not named or named[2].decode() in reached:
            kept.append(FLUSH if line is None else packet(line))
        elif named[1] == b"want":
            error = Forbidden("The gate serves only commits of its branches.", "Fetch a branch by its name.")
            return iter([packet(encode(f"ERR {describe(error)}\n"))])
    return served.upload(b"".join(kept))
