"""The door to a Docker engine. Whatever goes wrong comes out as a SandboxFault."""

import secrets
import select
import socket
import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig, Mount

from control_plane.errors import SandboxFault
from control_plane.sandboxes.interface import DOCTOR, Stream
from control_plane.sandboxes.runtime import TransientFault
from control_plane.sandboxes.worker import python_command, source_of
from control_plane.text import one_line

LAUNCHER_USER = 65534
OWNER_LABEL = "uni-gate.owner"
_SERVER_LABEL = "uni-gate.server"
CHECK_THE_ENGINE = "Start the Docker engine, check DOCKER_HOST and your access to its socket, and try again."
_REQUEST_SECONDS = 60
_INIT_MODULES = ("memory_counters", "limits_in_force", "junit_file", "container_init")
_FRAME = struct.Struct(">BxxxI")

Volumes = Mapping[str, Mapping[str, str]]
"""By their places in a container, the options of volumes that go when it does."""


@contextmanager
def reaching() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        kind = TransientFault if error.is_server_error() else SandboxFault
        raise kind(f"The Docker engine refused: {one_line(str(error.explanation))}.", DOCTOR) from error
    except (DockerException, OSError) as error:
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        raise TransientFault(f"The Docker engine cannot be reached: {cause}.", CHECK_THE_ENGINE) from error


def connect(seconds: int = _REQUEST_SECONDS) -> docker.DockerClient:
    return docker.from_env(timeout=seconds, max_pool_size=64)


class Channel:
    """The three streams of a process in a container."""

    def __init__(self, attached: Any) -> None:
        self._attached = attached
        self._socket: socket.socket = getattr(attached, "_sock", attached)
        self._socket.settimeout(None)
        self._reader = self._socket.makefile("rb")

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def output(self) -> Iterator[tuple[Stream, bytes]]:
        with suppress(OSError):
            while len(head := self._reader.read(_FRAME.size)) == _FRAME.size:
                stream, size = _FRAME.unpack(head)
                yield "stdout" if stream == 1 else "stderr", self._reader.read(size)

    def is_open(self) -> bool:
        """For a process that has nothing to say."""
        watch = select.poll()
        watch.register(self._socket, select.POLLIN)
        return not watch.poll(0)

    def hang_up(self) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self._reader.close()
        self._attached._response.close()
        self._socket.close()


class Container:
    """Lives as long as our connection to its first process, so it dies with the server."""

    def __init__(self, name: str, init: Channel, undo: ExitStack) -> None:
        self.name = name
        self.init = init
        self._undo = undo
        self._turn = threading.Lock()

    def ask(self, *words: str) -> str:
        """Call a function of one of `_INIT_MODULES`."""
        with self._turn, suppress(OSError):
            self.init.send("\0".join(words).encode() + b"\n")
            answer = bytearray()
            for stream, piece in self.init.output():
                answer += piece if stream == "stdout" else b""
                if answer.endswith(b"\n"):
                    return answer.decode().strip()
        raise TransientFault(
            "The container was stopped from outside, or the engine went away.", CHECK_THE_ENGINE
        )

    def remove(self) -> None:
        self._undo.close()
        self.init.close()


class Engine:
    """Connects when it is first used, so that the server can start while the engine is down."""

    def __init__(self, owner: str, serving: bool) -> None:
        self.labels = {OWNER_LABEL: owner} | ({_SERVER_LABEL: ""} if serving else {})
        self._owner = owner
        self._client: docker.DockerClient | None = None
        self._connecting = threading.Lock()
        self._overdue: list[tuple[str, str]] = []

    @property
    def client(self) -> docker.DockerClient:
        with self._connecting:
            self._client = self._client or connect()
            return self._client

    @property
    def api(self) -> docker.APIClient:
        return self.client.api

    @cached_property
    def info(self) -> Mapping[str, Any]:
        return self.api.info()

    @cached_property
    def is_podman(self) -> bool:
        return any(each["Name"] == "Podman Engine" for each in self.api.version().get("Components") or ())

    def create_volume(self, name: str, options: Mapping[str, str]) -> None:
        """Ahead of its container, since Podman drops the options and labels that come with a mount."""
        self.api.create_volume(name, "local", dict(options), self.labels)

    def start(
        self, image: str, user: int, mounts: Sequence[Mount], volumes: Volumes, **host: Any
    ) -> Container:
        name = f"uni-gate-{secrets.token_hex(8)}"
        source = "".join(map(source_of, _INIT_MODULES))
        with reaching(), ExitStack() as undo:
            api, mounts = self.api, list(mounts)
            for number, (place, options) in enumerate(volumes.items()):
                volume = f"{name}-{number}"
                undo.callback(self.remove, "volume", volume)
                self.create_volume(volume, options)
                mounts.append(Mount(place, volume, no_copy=True))
            hardened = api.create_host_config(
                read_only=True,
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                log_config=LogConfig(type=LogConfig.types.NONE),
                mounts=mounts,
                **host,
            )
            undo.callback(self.remove, "container", name)
            api.create_container(
                image,
                name=name,
                entrypoint=[*python_command(source), str(user), str(LAUNCHER_USER)],
                user=f"0:{user}",  # Or the engine gives no exec a capability. It then becomes `user`.
                working_dir="/",
                hostname="sandbox",
                stdin_open=True,
                network_disabled=True,  # Halves the start, but leaves /etc/hosts to us.
                labels=self.labels,
                healthcheck={"test": ["NONE"]},
                stop_signal="SIGKILL",  # Podman's forced removal sends this, and waits 10 s for its effect.
                use_config_proxy=False,
                host_config=hardened,
            )
            init = Channel(api.attach_socket(name, dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)))
            try:
                api.start(name)
            except BaseException:
                init.close()
                raise
            return Container(name, init, undo.pop_all())

    def remove(self, kind: str, name: str) -> None:
        """Never raises. What cannot be removed now is tried again after the next removal that works."""
        if self._try_to_remove(kind, name):
            self._catch_up()

    def _try_to_remove(self, kind: str, name: str) -> bool:
        try:
            with suppress(NotFound):
                if kind == "container":
                    self.api.remove_container(name, v=True, force=True)
                else:
                    self.api.remove_volume(name)
        except DockerException, OSError:
            with self._connecting:
                self._overdue.append((kind, name))
            return False
        return True

    def _catch_up(self) -> None:
        with self._connecting:
            overdue, self._overdue = self._overdue, []
        for kind, name in overdue:
            self._try_to_remove(kind, name)

    def sweep(self, but: str) -> None:
        """A volume stays if its name starts with `but`."""
        ours: dict[str, Any] = {"label": f"{OWNER_LABEL}={self._owner}"}
        with reaching():
            for found in self.api.containers(all=True, filters=ours):
                # A running one that no server started belongs to a command, such as `adopt`.
                if _SERVER_LABEL in found["Labels"] or found["State"] != "running":
                    self._try_to_remove("container", found["Id"])
            for name in self.unused_volumes():
                if not name.startswith(but):
                    self._try_to_remove("volume", name)

    def unused_volumes(self) -> list[str]:
        # Given two filters, Podman lists the volumes that pass either: other people's too.
        volumes = self.api.volumes(filters={"dangling": True})["Volumes"] or []
        return [each["Name"] for each in volumes if (each["Labels"] or {}).get(OWNER_LABEL) == self._owner]

    def close(self) -> None:
        self._catch_up()
        if self._client:
            self._client.close()
