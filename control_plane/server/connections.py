"""Keeps clients from using up the descriptors that sandboxes, git and the database need."""

import asyncio
import json
import resource
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 10
TRANSFER_SECONDS = 120
_MOST_CONNECTIONS = 4096
_FULL = json.dumps(
    {
        "reason": "The gate has as many calls under way as its limit on open files allows.",
        "how_to_fix": "Try again shortly, or start the gate with a higher `ulimit -n`.",
    }
)
_FULL_REPLY = (
    "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nretry-after: 1\r\n"
    f"content-length: {len(_FULL)}\r\nconnection: close\r\n\r\n{_FULL}"
).encode()


def most_connections() -> int:
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2, _MOST_CONNECTIONS)


class CappedConnection(HttpToolsProtocol):
    """A call may wait for the gate as long as it likes. The gate waits for a client only so long."""

    # Descriptors belong to the process, so all its connections share this. The stalest comes first.
    _last_step: ClassVar[dict[CappedConnection, float]] = {}
    _watchdog: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watchdog = self.loop.call_later(1, self._watch)
        if len(self._last_step) >= most_connections():
            # Turning the newcomer away instead would let idle connections lock everyone out.
            stalest = next((other for other in self._last_step if other._waits_for_client()), None)
            if stalest is None:
                transport.write(_FULL_REPLY)
                transport.close()
                return
            stalest._drop()
        self._last_step[self] = self.loop.time()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        self._last_step.pop(self, None)
        super().connection_lost(exc)

    def on_headers_complete(self) -> None:
        self._step()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        self._step()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._step()
        super().pause_writing()

    def _step(self) -> None:
        """Single bytes are no step, or dripping them would hold a connection for ever."""
        if self._last_step.pop(self, None) is not None:
            self._last_step[self] = self.loop.time()

    def _has_call(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _waits_for_client(self) -> bool:
        return not self._has_call() or self.cycle.more_body or self.flow.write_paused

    def _watch(self) -> None:
        self._watchdog = self.loop.call_later(1, self._watch)
        is_transferring = self._has_call() or self.transport.get_write_buffer_size()
        waited = self.loop.time() - self._last_step.get(self, 0)
        if self._waits_for_client() and waited > (TRANSFER_SECONDS if is_transferring else HEADER_SECONDS):
            self._drop()

    def _drop(self) -> None:
        self._last_step.pop(self, None)
        self.transport.abort()
