"""Sandboxes from bubblewrap: no daemon, and no need for root."""

import os
import platform
import re
import select
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from control_plane.config.sandbox import LauncherConfig
from control_plane.config.section import MIB
from control_plane.errors import SandboxFault
from control_plane.sandboxes.bwrap import memory, oom_killer
from control_plane.sandboxes.bwrap.command import (
    HOST_USER,
    LAUNCHER_USER,
    WRITTEN_FILES,
    Layout,
    find_system,
    inner_arguments,
    outer_arguments,
)
from control_plane.sandboxes.folders import Folders
from control_plane.sandboxes.interface import Stream
from control_plane.sandboxes.memory_kills import machine_ran_out
from control_plane.sandboxes.runtime import HELD_UP_SECONDS, Exit, held_up
from control_plane.sandboxes.seccomp import seccomp_filter
from control_plane.sandboxes.worker import python_command, worker_source
from sandbox_worker.junit_file import read_junit

_WATCH_SECONDS = 0.02
_INIT = 1  # The inner bubblewrap's own process counts against the limit.


@cache
def installed() -> tuple[str, str]:
    """The program's path and version."""
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxFault(
            "bubblewrap is not installed.",
            "Install it, as with `sudo apt install bubblewrap`, and try again.",
        )
    said = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    return program, said.strip().removeprefix("bubblewrap ")


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def has_overlays() -> bool:
    return numbers(installed()[1]) >= (0, 11)


def can_limit_processes() -> bool:
    """Before Linux 5.14, the limit would count all of the user's processes on the host."""
    return numbers(platform.release()) >= (5, 14)


class Bubblewrap:
    def __init__(self, config: LauncherConfig, folders: Folders, cache: Path | None) -> None:
        self._config = config
        self._folders = folders
        self._snapshots = cache / "snapshots" if cache else None
        self._system = find_system()
        self._filter = seccomp_filter(network_namespace=True, ptrace=config.allow_ptrace)
        # A sandbox dies with the thread that started it, so one thread that lasts starts them all.
        self._parent = ThreadPoolExecutor(1, "sandbox-parent")

    def start(self, tree_mib: int = 0) -> "_Bubble":
        return self._start(None, tree_mib=tree_mib)

    def start_builder(self, snapshot: str) -> "_Bubble":
        if not has_overlays():
            raise SandboxFault("This bubblewrap has no overlays.", "Install bubblewrap 0.11 or newer.")
        folder = self._folder(snapshot)
        folder.mkdir(parents=True)
        if os.geteuid() == 0:
            os.chown(folder, HOST_USER, HOST_USER)
        return self._start(folder, writes_snapshot=True)

    def start_view(self, snapshot: str) -> "_Bubble":
        return self._start(self._folder(snapshot))

    def drop(self, snapshot: str) -> None:
        shutil.rmtree(self._folder(snapshot), ignore_errors=True)

    def identity(self) -> str:
        return installed()[1]

    def sweep(self) -> None:
        self.drop("")  # Processes and mounts died with their server.

    def close(self) -> None:
        self._parent.shutdown()

    def _folder(self, snapshot: str) -> Path:
        assert self._snapshots
        return self._snapshots / snapshot

    def _start(self, snapshot: Path | None, writes_snapshot: bool = False, tree_mib: int = 0) -> "_Bubble":
        program, version = installed()
        config, system = self._config, self._system
        mounts = [] if writes_snapshot else self._folders.mounts()
        masks = self._folders.masks([*system.folders, *mounts])
        disk_mib = config.disk_mib + tree_mib
        layout = Layout(mounts, masks, disk_mib * MIB, snapshot, writes_snapshot)
        limits: dict[str, int | str] = {"network": "none", "seccomp": "on"}
        limits |= {"disk_mib": disk_mib, "disk_by": "tmpfs"}
        limits["ptrace"] = "allowed" if config.allow_ptrace else "refused"
        worker = [*python_command(worker_source()), f"user={LAUNCHER_USER}"]
        if can_limit_processes():
            limits |= {"processes": config.processes, "processes_by": "rlimit"}
            worker.append(f"processes={config.processes + _INIT}")
        watched = memory.can_measure() and not writes_snapshot
        if watched:
            limits |= {"memory_mib": config.memory_mib, "memory_by": "watchdog"}
        with ExitStack() as stack:
            files = {path: _descriptor(text.encode(), stack) for path, text in WRITTEN_FILES.items()}
            seccomp = _descriptor(self._filter, stack)
            ours, theirs = socket.socketpair()
            stack.enter_context(theirs)
            command = outer_arguments(system, layout, program) + inner_arguments(
                system, layout, files, seccomp
            )
            command += [*worker, f"tmp_to={theirs.fileno()}"]
            passed = [*files.values(), seccomp, theirs.fileno()]
            try:
                child = self._parent.submit(_spawn, command, system.path, passed).result()
            except BaseException:
                ours.close()
                raise
            facts = {"kind": "bwrap", "version": version}
            memory_bytes = config.memory_mib * MIB if watched else None
            return _Bubble(child, facts, limits, memory_bytes, ours, config.report_mib * MIB)


def _descriptor(content: bytes, stack: ExitStack) -> int:
    """A pipe that holds `content`, which is smaller than a page."""
    readable, writable = os.pipe()
    stack.callback(os.close, readable)
    os.write(writable, content)
    os.close(writable)
    return readable


def _spawn(command: list[str], path: str, descriptors: list[int]) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    child = subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env={"PATH": path},
        cwd="/",
        pass_fds=descriptors,
        start_new_session=True,  # Ctrl-C is for the server, which then drains.
    )
    assert child.stdout and child.stderr
    if os.geteuid() == 0:  # Or the launcher could not open /dev/stdout.
        for output in (child.stdout, child.stderr):
            os.fchown(output.fileno(), HOST_USER, HOST_USER)
    return child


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


class _Bubble:
    def __init__(
        self,
        child: subprocess.Popen[bytes],
        sandbox: Mapping[str, str],
        limits: Mapping[str, int | str],
        memory_bytes: int | None,
        tmp: socket.socket,
        report_bytes: int,
    ) -> None:
        assert child.stdin and child.stdout and child.stderr
        self.sandbox = sandbox
        self.limits = limits
        self._child = child
        self._stdin = child.stdin
        self._open: dict[int, Stream] = {child.stdout.fileno(): "stdout", child.stderr.fileno(): "stderr"}
        self._memory_bytes = memory_bytes
        self._tmp, self._report_bytes = tmp, report_bytes
        self._watch_pause = _WATCH_SECONDS
        self._killed = self._out_of_memory = False
        self._earlier_kills = 0
        self._last_look = time.monotonic()

    def send(self, data: bytes) -> None:
        with _watching():
            self._earlier_kills = oom_killer.kills()  # The job is the last thing that is sent.
        self._stdin.write(data)
        self._stdin.flush()
        self._last_look = time.monotonic()  # An idle worker needs no watching.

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
        if time.monotonic() - self._last_look > self._watch_pause + HELD_UP_SECONDS:
            raise held_up("memory")

    def _watch_memory(self, limit: int) -> None:
        began = time.thread_time()
        with _watching():
            self._out_of_memory = memory.holds_more_than(self._child.pid, limit)
        if self._out_of_memory:
            self.kill()
        self._last_look = time.monotonic()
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
            pass
