"""Sandboxes from bubblewrap: no daemon, and no need for root."""

import os
import platform
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from control_plane.config.sandbox import LauncherConfig
from control_plane.config.section import MIB
from control_plane.errors import SandboxFault
from control_plane.sandboxes.bwrap import memory
from control_plane.sandboxes.bwrap.command import (
    HOST_USER,
    LAUNCHER_USER,
    WRITTEN_FILES,
    Layout,
    find_system,
    inner_arguments,
    outer_arguments,
    single_arguments,
    without_root,
)
from control_plane.sandboxes.bwrap.nesting import can_nest
from control_plane.sandboxes.bwrap.process import Bubble
from control_plane.sandboxes.folders import Folders
from control_plane.sandboxes.seccomp import seccomp_filter
from control_plane.sandboxes.worker import python_command, worker_source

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

    def start(self, tree_mib: int = 0) -> Bubble:
        return self._start(None, tree_mib=tree_mib)

    def start_builder(self, snapshot: str) -> Bubble:
        if not has_overlays():
            raise SandboxFault("This bubblewrap has no overlays.", "Install bubblewrap 0.11 or newer.")
        if not can_nest(installed()[0]):
            raise SandboxFault("An overlay needs one bubblewrap inside another.", "See docs/sandboxes.md.")
        folder = self._folder(snapshot)
        folder.mkdir(parents=True, exist_ok=True)
        if os.geteuid() == 0:
            os.chown(folder, HOST_USER, HOST_USER)
        return self._start(folder, writes_snapshot=True)

    def start_view(self, snapshot: str) -> Bubble:
        return self._start(self._folder(snapshot))

    def snapshots(self) -> list[str]:
        return [folder.name for folder in self._folder("").glob("*")]

    def drop(self, snapshot: str) -> None:
        shutil.rmtree(self._folder(snapshot), ignore_errors=True)

    def identity(self) -> str:
        return installed()[1]

    def sweep(self) -> None:
        """Processes and mounts died with their server."""

    def close(self) -> None:
        self._parent.shutdown()

    def _folder(self, snapshot: str) -> Path:
        assert self._snapshots
        return self._snapshots / snapshot

    def _start(self, snapshot: Path | None, writes_snapshot: bool = False, tree_mib: int = 0) -> Bubble:
        program, version = installed()
        config, system = self._config, self._system
        mounts = [] if writes_snapshot else self._folders.mounts()
        masks = self._folders.masks([*system.folders, *mounts])
        disk_mib = config.disk_mib + tree_mib
        layout = Layout(mounts, masks, disk_mib * MIB, snapshot, writes_snapshot)
        limits: dict[str, int | str] = {"network": "none", "seccomp": "on"}
        limits |= {"disk_mib": disk_mib, "disk_by": "tmpfs"}
        limits["ptrace"] = "allowed" if config.allow_ptrace else "refused"
        worker = python_command(worker_source())
        if can_limit_processes():
            limits |= {"processes": config.processes, "processes_by": "rlimit"}
            worker.append(f"processes={config.processes + _INIT}")
        watched = memory.can_measure() and not writes_snapshot
        if watched:
            limits |= {"memory_mib": config.memory_mib, "memory_by": "watchdog"}
        facts = {"kind": "bwrap", "version": version}
        with ExitStack() as stack, ExitStack() as undo:
            files = {path: _descriptor(text.encode(), stack) for path, text in WRITTEN_FILES.items()}
            seccomp = _descriptor(self._filter, stack)
            passed = [*files.values(), seccomp]

            def channel(setting: str) -> socket.socket:
                ours, theirs = socket.socketpair()
                passed.append(stack.enter_context(theirs).fileno())
                worker.append(f"{setting}={theirs.fileno()}")
                return undo.enter_context(ours)

            tmp, network = channel("tmp_to"), None
            if can_nest(program):
                command = outer_arguments(system, layout, program)
                command += inner_arguments(system, layout, files, seccomp)
                worker.append(f"user={LAUNCHER_USER}")
            else:
                command = without_root(program) + single_arguments(system, layout, files, seccomp)
                worker.append("landlock=on")
                network, facts["layout"] = channel("sockets_to"), "single"
            child = self._parent.submit(_spawn, command + worker, system.path, passed).result()
            undo.pop_all()
        memory_bytes = config.memory_mib * MIB if watched else None
        return Bubble(child, facts, limits, memory_bytes, tmp, config.report_mib * MIB, network)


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
