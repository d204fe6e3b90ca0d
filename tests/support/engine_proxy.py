"""A socket in front of the Docker engine, so that a test can take the engine away from itself alone."""

import os
import socket
import socketserver
import threading
from contextlib import suppress
from tempfile import TemporaryDirectory


class EngineProxy(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        self._engine = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")
        self._folder = TemporaryDirectory()  # A socket's path must be short.
        super().__init__(f"{self._folder.name}/docker.sock", None)
        self.address = f"unix://{self.server_address}"
        self.away = False
        self.drop_once = []
        """Each is part of a request, which is dropped with its connection the first time that it comes."""
        self._sockets = set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def verify_request(self, request, client_address):
        return not self.away

    def finish_request(self, request, client_address):
        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(self._engine)
            self._sockets |= {request, engine}
            answers = threading.Thread(target=self._relay, args=[engine, request], daemon=True)
            answers.start()
            self._relay(request, engine)
            answers.join()

    def _relay(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if self.drop_once and self.drop_once[0] in data:
                    self.drop_once.pop(0)
                    break
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def vanish(self):
        self.away = True
        self.cut()

    def close(self):
        self.shutdown()
        self.vanish()
        self.server_close()
        self._folder.cleanup()
