"""The end of what a launcher has printed so far."""

from control_plane.sandboxes.interface import Stream

_KEPT_BYTES = 64 << 10


class LiveOutput:
    def __init__(self) -> None:
        self.streams: dict[str, bytes] = {}

    def clear(self) -> None:
        self.streams = {}

    def add(self, stream: Stream, data: bytes) -> None:
        # A new mapping each time, since other threads read it.
        self.streams = self.streams | {stream: (self.streams.get(stream, b"") + data)[-_KEPT_BYTES:]}
