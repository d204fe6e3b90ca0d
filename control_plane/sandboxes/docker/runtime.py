"""Sandboxes as Docker containers.

The worker is an `exec` beside an idle first process, since an engine tells of an exec's end much sooner than
of a container's. The first process also vouches that the container outlived the launcher.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from docker.errors import ImageNotFound, NotFound
from docker.types import Mount

from control_plane.config.load import Config
from control_plane.config.section import MIB
from control_plane.errors import SandboxFault
from control_plane.sandboxes.docker.engine import (
    CHECK_THE_ENGINE,
    LAUNCHER_USER,
    Channel,
    Container,
    Engine,
    reaching,
)
from control_plane.sandboxes.docker.limits import INIT, Limits, promised, require_in_force
from control_plane.sandboxes.docker.scratch import Scratches
from control_plane.sandboxes.folders import Folders
from control_plane.sandboxes.interface import Stream
from control_plane.sandboxes.memory_kills import exit_by_counters
from control_plane.sandboxes.runtime import KILLED, Exit, with_room
from control_plane.sandboxes.seccomp import seccomp_filter
from control_plane.sandboxes.worker import python_command, worker_source
from sandbox_worker.junit_file import from_junit_line
from sandbox_worker.messages import WORK

_INIT_USER = 65533
_BATCH = 12
_SNAPSHOT = "uni-gate-snapshot-"
# The worker starts as root with only these, sets up its loopback, and then drops them and root.
_TO_SET_UP = ["NET_ADMIN", "SETPCAP", "SETUID"]


class Docker:
    def __init__(self, config: Config, folders: Folders, owner: str, serving: bool) -> None:
        self._config = config
        self._folders = folders
        self._engine = Engine(owner, serving)
        batch = _BATCH if serving and config.sandbox.spares else 1
        self._scratches = Scratches(self._engine, config.launcher.disk_mib * MIB, batch, folders.in_tree)

    def start(self, tree_mib: int = 0) -> _Exec:
        return self._start(None, tree_mib)

    def start_view(self, snapshot: str) -> _Exec:
        return self._start(_volume_of(snapshot))

    def start_builder(self, snapshot: str) -> _Exec:
        with reaching(), ExitStack() as undo:
            image = self._image()["Id"]
            self._engine.create_volume(_volume_of(snapshot), {})
            mounts = [Mount(WORK, _volume_of(snapshot), no_copy=True)]
            container = self._engine.start(image, 0, mounts, {}, cap_add=["CHOWN", *_TO_SET_UP])
            undo.callback(container.remove)
            container.ask("give", str(LAUNCHER_USER), WORK)
            return self._start_worker(container, image, {}, undo)

    def snapshots(self) -> list[str]:
        with reaching():
            volumes = self._engine.unused_volumes()
        return [name.removeprefix(_SNAPSHOT) for name in volumes if name.startswith(_SNAPSHOT)]

    def drop(self, snapshot: str) -> None:
        self._engine.remove("volume", _volume_of(snapshot))

    def identity(self) -> str:
        with reaching():
            return str(self._image()["Id"])

    def sweep(self) -> None:
        self._engine.sweep(but=_SNAPSHOT)

    def close(self) -> None:
        self._engine.close()

    def _start(self, snapshot: str | None, tree_mib: int = 0) -> _Exec:
        launcher = with_room(self._config, tree_mib).launcher
        given = self._folders.mounts()
        with reaching(), ExitStack() as undo:
            image = self._image()
            scratch = self._scratches.lend(image["Id"], launcher.disk_mib * MIB)
            undo.callback(self._scratches.take_back, scratch)
            mounts, volumes = self._scratches.mounts(scratch, snapshot)
            mounts += [Mount(target, str(source), "bind", read_only=True) for source, target in given]
            # An image's own volumes would be writable, on the host's disk and without a limit.
            covered = {*self._folders.masks(given), *(image["Config"].get("Volumes") or ())}
            covered -= {*volumes, *(mount["Target"] for mount in mounts)}
            container = self._engine.start(
                image["Id"],
                _INIT_USER,
                mounts,
                volumes,
                tmpfs=self._covers(covered),
                cap_add=_TO_SET_UP,
                ipc_mode="none",
                mem_limit=launcher.memory_mib * MIB,
                memswap_limit=launcher.memory_mib * MIB,
                pids_limit=launcher.processes + INIT,
            )
            undo.callback(container.remove)
            return self._start_worker(container, image["Id"], promised(self._engine.info, launcher), undo)

    def _covers(self, places: set[str]) -> dict[str, str]:
        if not self._engine.is_podman:
            return dict.fromkeys(places, "ro,mode=755")
        # Podman would fill each with what it is to hide, and give /run a writable copy that has no limit.
        return {"/run": "mode=755,notmpcopyup"} | dict.fromkeys(places, "ro,mode=755,notmpcopyup")

    def _start_worker(self, container: Container, image: str, limits: Limits, undo: ExitStack) -> _Exec:
        api, info = self._engine.api, self._engine.info
        worker = [*python_command(worker_source()), f"user={LAUNCHER_USER}"]
        if self._engine.is_podman:  # Unlike Docker's, its own filter lets a launcher make namespaces.
            worker.append(f"filter={seccomp_filter(network_namespace=True, ptrace=True).hex()}")
        name = api.exec_create(container.name, worker, stdin=True, user=f"0:{LAUNCHER_USER}")["Id"]
        channel = Channel(api.exec_start(name, socket=True))
        undo.callback(channel.close)
        if limits:
            require_in_force(container, limits)
        facts = {"kind": "docker", "image": image, "version": info["ServerVersion"]}
        facts |= {"engine": "podman"} if self._engine.is_podman else {}
        is_current = partial(self._is_current, image)
        return _Exec(
            self._engine,
            container,
            name,
            channel,
            facts,
            limits,
            undo.pop_all(),
            is_current,
            self._config.launcher.report_mib * MIB,
        )

    def _is_current(self, image: str) -> bool:
        """An operator who has just rebuilt the image must not get a spare from the old one."""
        with suppress(SandboxFault), reaching():
            return bool(self._image()["Id"] == image)
        return False

    def _image(self) -> dict[str, Any]:
        name = self._config.sandbox.image
        try:
            return self._engine.client.images.get(name).attrs
        except ImageNotFound as error:
            raise SandboxFault(
                f"The engine has no image {name}.", "Run `uni-gate doctor`, which builds it."
            ) from error


def _volume_of(snapshot: str) -> str:
    return _SNAPSHOT + snapshot


class _Exec:
    def __init__(
        self,
        engine: Engine,
        container: Container,
        name: str,
        channel: Channel,
        sandbox: Mapping[str, str],
        limits: Limits,
        undo: ExitStack,
        image_is_current: Callable[[], bool],
        report_bytes: int,
    ) -> None:
        self.sandbox = sandbox
        self.limits = limits
        self._image_is_current = image_is_current
        self._report_bytes = report_bytes
        self._engine = engine
        self._container = container
        self._name = name
        self._channel = channel
        self._undo = undo
        self._killed = False
        self._killing = threading.Lock()

    def send(self, data: bytes) -> None:
        self._channel.send(data)

    def output(self) -> Iterator[tuple[Stream, bytes]]:
        return self._channel.output()

    def wait(self) -> Exit:
        code, counters = None, ""
        with suppress(SandboxFault), reaching():
            state = self._engine.api.exec_inspect(self._name)
            # The engine ends the output after the exec, so if that still runs, some output was lost.
            if not state["Running"]:
                code, counters = state["ExitCode"], self._container.ask("memory_counters")
        if code is None:
            return self._end_of_container()
        if "memory_mib" not in self.limits:
            return Exit(code)
        # Under systemd, Podman's container lies in a cgroup with the same limit, as a pod's does.
        in_pod = self._engine.is_podman
        return exit_by_counters(code, counters, int(self.limits["memory_mib"]), in_pod=in_pod)

    def _end_of_container(self) -> Exit:
        """Only our own kill, or the memory limit, makes that a verdict."""
        killed_for_memory = False
        with self._killing, reaching():
            version = self._engine.info.get("CgroupVersion", "1")
            with suppress(NotFound):
                killed_for_memory = self._engine.api.inspect_container(self._container.name)["State"][
                    "OOMKilled"
                ]
        if killed_for_memory or self._killed:
            # With cgroup v2, the engine says the same when it was the machine that ran out.
            return Exit(KILLED, killed_for_memory and version == "1")
        cause = "The container was stopped from outside, or the engine went away, before the launcher's end."
        return Exit(KILLED, disturbance=SandboxFault(cause, CHECK_THE_ENGINE))

    def junit(self) -> list[bytes] | str:
        if self._killed:
            return []
        return from_junit_line(self._container.ask("junit_line", str(self._report_bytes)))

    def alive(self) -> bool:
        return self._channel.is_open() and self._image_is_current()

    def kill(self) -> None:
        with self._killing:
            self._killed = True
            # Hanging up comes first: an engine does not finish a kill while output is waiting to be read.
            self._channel.hang_up()
            self._container.init.hang_up()
            with suppress(SandboxFault), reaching():
                self._engine.api.kill(self._container.name)

    def remove(self) -> None:
        with self._killing:
            self._undo.close()
