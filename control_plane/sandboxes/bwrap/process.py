"""A running bubblewrap, and the watchdog over its memory."""

import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from control_plane.errors import SandboxFault
from control_plane.sandboxes.bwrap import memory, oom_killer
from control_plane.sandboxes.interface import Stream
from control_plane.sandboxes.memory_kills import machine_ran_out
from control_plane.sandboxes.runtime import HELD_UP_SECONDS, Exit, held_up
from sandbox_worker.junit_file import read_junit
from sandbox_worker.loopback import add_addresses

_WATCH_SECONDS = 0.02


@contextmanager
def _watching() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SandboxFault(
            f"The memory watchdog could not see the launcher, so its limit was not enforced: {error}.",
            "If the server lacks descriptors or memory, give it more. If the launcher hides a process "
            "from it, use the `docker` sandbox. Then propose the change again.",
        ) from error


def _set_up_loopback(network: socket.socket) -> None:
    """For a worker that has no capability. The user who made a namespace may configure it from outside."""
    try:
        with network:
            said, sockets, _, _ = socket.recv_fds(network, 1, 2, socket.MSG_CMSG_CLOEXEC)
        if said and not sockets:
            raise OSError("the server has no descriptor left")
        if said:  # Otherwise the worker is gone, and its last words say why.
            add_addresses(sockets)
    except OSError as error:
        raise SandboxFault(
            f"The sandbox's loopback could not be set up: {error}.",
            "Run the server as an ordinary user with descriptors to spare, or use the `docker` sandbox.",
        ) from error


class Bubble:
    def __init__(
        self,
        child: subprocess.Popen[bytes],
        sandbox: Mapping[str, str],
        limits: Mapping[str, int | str],
        memory_bytes: int | None,
        tmp: socket.socket,
        report_bytes: int,
        network: socket.socket | None,
    ) -> None:
        assert child.stdin and child.stdout and child.stderr
        self.sandbox = sandbox
        self.limits = limits
        self._child = child
        self._stdin = child.stdin
        self._open: dict[int, Stream] = {child.stdout.fileno(): "stdout", child.stderr.fileno(): "stderr"}
        self._memory_bytes = memory_bytes
        self._tmp, self._report_bytes = tmp, report_bytes
        self._network = network
        self._watch_pause = _WATCH_SECONDS
        self._killed = self._out_of_memory = False
        self._earlier_kills = 0
        self._last_look = time.monotonic()

    def send(self, data: bytes) -> None:
        if self._network:
            network, self._network = self._network, None
            _set_up_loopback(network)
        with _watching():
            self._earlier_kills = oom_killer.kills()  # The job is the last thing that is sent.
        self._stdin.write(memoryview(data)[:-1])
        self._last_look = time.monotonic()  # The worker is idle until the last byte, and needs no watching.
        self._stdin.write(data[-1:])
        self._stdin.flush()

    def output(self) -> Iterator[tuple[Stream, bytes]]:
        poll = select.poll()
        for descriptor in self._open:
            poll.register(descriptor, select.POLLIN)
        while self._open:
            until = time.monotonic() + self._watch_pause
            while self._open and (left := until - time.monotonic()) > 0:
                for descriptor, _ in poll.poll(left * 1000):
                    if piece := os.read(descriptor, 1 << 16):
                        yield self._open[descriptor], piece
                    else:
                        poll.unregister(descriptor)
                        del self._open[descriptor]
            if self._memory_bytes and not self._killed:
                self._check_watchdog_ran()
                if self._open:
                    self._watch_memory(self._memory_bytes)

    def _check_watchdog_ran(self) -> None:
        """One reading ends a stretch and begins the next, so that no moment is left out."""
        earlier, self._last_look = self._last_look, time.monotonic()
        if self._last_look - earlier > self._watch_pause + HELD_UP_SECONDS:
            raise held_up("memory")

    def _watch_memory(self, limit: int) -> None:
        began = time.thread_time()
        with _watching():
            self._out_of_memory = memory.holds_more_than(self._child.pid, limit)
        if self._out_of_memory:
            self.kill()
        # With hundreds of processes a look takes a while, and the server has other work.
        self._watch_pause = max(_WATCH_SECONDS, 10 * (time.thread_time() - began))

    def wait(self) -> Exit:
        status = self._child.wait()
        code = status if status >= 0 else 128 - status
        if self._out_of_memory:
            return Exit(code, out_of_memory=True)
        if status < 0 and not self._killed:
            cause = f"The sandbox was ended from outside, by signal {-status}."
            fix = "Look in the system's log for what sent it, then propose the change again."
            return Exit(code, disturbance=SandboxFault(cause, fix))
        with _watching():
            return Exit(
                code, disturbance=machine_ran_out() if oom_killer.kills() > self._earlier_kills else None
            )

    def junit(self) -> list[bytes] | str:
        # Peeking leaves the scratch disk held, so that freeing it is no part of the wait for a verdict.
        _, folders, _, _ = socket.recv_fds(self._tmp, 1, 1, socket.MSG_PEEK)
        if not folders:
            raise SandboxFault("The launcher's report is out of reach.", "Give the server more descriptors.")
        try:
            return read_junit(folders[0], self._report_bytes)
        finally:
            os.close(folders[0])

    def alive(self) -> bool:
        return self._child.poll() is None

    def kill(self) -> None:
        self._killed = True
        if self._child.returncode is None:
            # The whole group, since a bubblewrap that is still starting does not yet die with its parent.
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def remove(self) -> None:
        self.kill()
        with suppress(OSError):
            self._stdin.close()
        for _ in self.output():  # The pipes close when the last process has died.
            pass
        with self._child, self._tmp:
            if self._network:
                self._network.close()
