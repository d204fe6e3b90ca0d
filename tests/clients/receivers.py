"""Receivers of notifications, on loopback."""

import json
import queue
import threading
from contextlib import suppress

from tests.public.rig import LocalServer

SECRET = "secretpath"


class Receiver(LocalServer):
    """Each answer is a status, None to hang up, or the bytes after which to drip. Later posts get 200."""

    def __init__(self, *answers, tls=None):
        self._answers, self._closing = list(answers), threading.Event()
        self.posts, self.dropped = queue.Queue(), threading.Event()
        super().__init__(self._answer, tls)
        self.callback(self._closing.set)
        self.address = f"127.0.0.1:{self.port}"

    def next_post(self):
        return json.loads(self.posts.get(timeout=120))

    def _answer(self, handler):
        answer = self._answers.pop(0) if self._answers else 200
        self.posts.put(handler.rfile.read(int(handler.headers["Content-Length"])))
        if answer is None:
            return None
        if isinstance(answer, bytes):
            return self._drip(handler, answer)
        handler.send_response(answer)
        handler.send_header("Content-Length", "2")
        handler.end_headers()
        with suppress(ConnectionError):
            handler.wfile.write(b"ok")
        return None

    def _drip(self, handler, start):
        try:
            handler.wfile.write(start)
            while not self._closing.wait(0.1):
                handler.wfile.write(b"x")
        except ConnectionError:
            self.dropped.set()


ENDLESS_HEADER = b"HTTP/1.1 200 OK\r\nX-Slow: "
ENDLESS_BODY = b"HTTP/1.1 503 Busy\r\nContent-Length: 99999999\r\n\r\n"
