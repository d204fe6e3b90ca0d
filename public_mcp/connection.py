"""Limits on a connection that uvicorn lacks: on its headers' size and time, and on a slow reader."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 5
REPLY_SECONDS = 120
MAX_HEADER_BYTES = 64 << 10


class BoundedConnection(HttpToolsProtocol):
    _watchdog: asyncio.TimerHandle
    _allowed_until: float
    _unparsed_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._allow(HEADER_SECONDS)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._unparsed_bytes += len(data)
        super().data_received(data)
        if self._unparsed_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are larger than {MAX_HEADER_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        self._allow(HEADER_SECONDS)
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._unparsed_bytes = 0
        self._allow(REPLY_SECONDS)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def _allow(self, seconds: float) -> None:
        self._allowed_until = self.loop.time() + seconds

    def _watch(self) -> None:
        # One timer a second costs less than two timers a request.
        self._watchdog = self.loop.call_later(1, self._watch)
        if self.loop.time() > self._allowed_until:
            self.transport.abort()
