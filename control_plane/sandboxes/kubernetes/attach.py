"""A pod's three streams over one WebSocket, where each message starts with its stream's number."""

import re
import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import suppress

from websocket import ABNF, WebSocket, WebSocketException

from control_plane.sandboxes.interface import Stream

_STDIN = b"\0"
_STREAMS: dict[bytes, Stream] = {b"\1": "stdout", b"\2": "stderr"}
_MESSAGE_BYTES = 256 << 10
_PING_SECONDS = 1
_REPORT_LINE = re.compile(rb"(![ -~]*|(,[\w+/=]*)*)\n")
_PINGS_IN_FLIGHT = 3


def split_trailer(data: bytes, trailer: bytes) -> tuple[bytes, bytes]:
    """What is surely output, and what may be the start of the trailer, whose first byte is unique."""
    start = data.rfind(trailer[:1], -len(trailer))
    return (data[:start], data[start:]) if start >= 0 and trailer.startswith(data[start:]) else (data, b"")


class Attachment:
    def __init__(
        self, connection: WebSocket, trailer: bytes, silence_seconds: float, report_bytes: int
    ) -> None:
        assert connection.sock
        self._connection, self._socket = connection, connection.sock
        self._trailer, self._silence_seconds = trailer, silence_seconds
        self._turn = threading.Lock()  # TLS cannot read and write at the same time.
        self._unanswered_pings = 0
        self._hung_up = False
        self.ended = False
        self.whole = False  # Both streams ended with the trailer, and only the report followed.
        self.report_line = ""
        self._longest_line = 2 * report_bytes

    @property
    def responsive(self) -> bool:
        return self._unanswered_pings <= _PINGS_IN_FLIGHT

    def is_open(self) -> bool:
        """Asked now and then of an idle pod, whose link a load balancer would drop if nothing crossed it."""
        try:
            with self._turn:
                self._connection.ping()
        except OSError, WebSocketException:
            return False
        return not self.ended and not self._has(select.POLLRDHUP, 0)

    def send(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), _MESSAGE_BYTES):
                with self._turn:
                    self._connection.send_binary(_STDIN + data[start : start + _MESSAGE_BYTES])
        except WebSocketException as error:
            raise BrokenPipeError(str(error)) from error

    def output(self) -> Iterator[tuple[Stream, bytes]]:
        held, messages = dict.fromkeys(_STREAMS.values(), b""), self._messages()
        with suppress(OSError, WebSocketException):
            for message in messages:
                if stream := _STREAMS.get(message[:1]):
                    data, held[stream] = split_trailer(held[stream] + message[1:], self._trailer)
                    if data:
                        yield stream, data
                    if all(rest == self._trailer for rest in held.values()):
                        self._take_report(messages)
                        break
        self.ended = True

    def _take_report(self, messages: Iterator[bytes]) -> None:
        """A launcher that forged the trailers goes on talking here, and so gets no verdict."""
        self.send(b"\n")
        line = bytearray()
        for message in messages:
            if message[:1] in _STREAMS and message[1:]:
                if self.whole or _STREAMS[message[:1]] != "stdout" or len(line) > self._longest_line:
                    self.whole = False
                    return
                line += message[1:]
                if line.endswith(b"\n"):
                    if not _REPORT_LINE.fullmatch(line):
                        return
                    self.whole, self.report_line = True, line[:-1].decode()
                    self.send(b"\n")  # The pod may end now.

    def hang_up(self) -> None:
        """Wakes a thread that reads or writes. The plain method leaves the TLS state to that thread."""
        self._hung_up = True
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        with self._turn:
            self._socket.close()

    def _has(self, event: int, seconds: float) -> bool:
        if self._socket.fileno() < 0:
            return True
        watch = select.poll()
        watch.register(self._socket, event)
        return bool(watch.poll(seconds * 1000))

    def _messages(self) -> Iterator[bytes]:
        """Pings tell a quiet launcher from a dead link, and keep load balancers from closing it."""
        while self._unanswered_pings * _PING_SECONDS < self._silence_seconds or self.responsive:
            buffered = isinstance(self._socket, ssl.SSLSocket) and self._socket.pending()
            readable = buffered or self._has(select.POLLIN, _PING_SECONDS)
            with self._turn:
                if not readable:
                    self._connection.ping()
                    self._unanswered_pings += 1
                    continue
                kind, message = self._connection.recv_data(control_frame=True)
            if not self._hung_up:
                self._unanswered_pings = 0
            if kind == ABNF.OPCODE_CLOSE:
                return
            if kind == ABNF.OPCODE_BINARY:
                yield message
