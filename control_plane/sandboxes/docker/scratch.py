"""Scratch space for containers: a tmpfs of limited size for each, with the tree's writable layer on it.

An overlay needs its folders to exist before the container starts, and a tmpfs volume exists only while some
container has it mounted. So a keeper container, which runs nothing of a launcher's, mounts a batch of them.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from docker.types import Mount

from control_plane.errors import SandboxFault
from control_plane.sandboxes.docker.engine import LAUNCHER_USER, Container, Engine, Volumes, reaching
from sandbox_worker.messages import HOSTS, WORK

_LAYERS = ".layers"  # Closed to the launcher, who sees the rest of the tmpfs as /tmp.


@dataclass
class _VolumeKeeper:
    container: Container
    unused: list[dict[str, Any]]
    lent: int = 0


class Scratch(NamedTuple):
    keeper: _VolumeKeeper
    on_host: str
    in_keeper: str


class Scratches:
    def __init__(self, engine: Engine, usual_size: int, batch: int, mount_points: list[str]) -> None:
        self._engine = engine
        self._usual_size = usual_size
        self._batch = batch
        # The engine would make these as root, and git could not write beside them.
        self._parents = sorted({str(up) for path in mount_points for up in PurePosixPath(path).parents[:-1]})
        self._keeper: _VolumeKeeper | None = None
        self._lock = threading.Lock()

    def lend(self, image: str, size: int) -> Scratch:
        with self._lock:
            keeper = self._keeper
            if size != self._usual_size:
                keeper = self._start_keeper(image, size, 1)
            elif keeper is None or not keeper.unused:
                keeper = self._keeper = self._start_keeper(image, size, self._batch)
            mount = keeper.unused.pop()
            keeper.lent += 1
        scratch = Scratch(keeper, mount["Source"], mount["Destination"])
        layers = f"{scratch.in_keeper}/{_LAYERS}"
        folders = [
            f"{layers}/{name}"
            for name in ("overlay", "var-tmp", "work", *(f"work/{up}" for up in self._parents))
        ]
        try:
            keeper.container.ask("hide", layers)
            keeper.container.ask("write", f"{layers}/hosts", *HOSTS.splitlines())
            keeper.container.ask("give", str(LAUNCHER_USER), *folders)
        except SandboxFault:
            self.take_back(scratch)
            raise
        return scratch

    def take_back(self, scratch: Scratch) -> None:
        """After its container is gone. No scratch is lent twice."""
        keeper, working = scratch.keeper, False
        with suppress(SandboxFault):
            keeper.container.ask("empty", scratch.in_keeper)
            working = True
        with self._lock:
            keeper.lent -= 1
            finished = keeper.lent == 0
            if finished or not working:
                keeper.unused.clear()
        if finished:
            keeper.container.remove()

    def mounts(self, scratch: Scratch, snapshot: str | None) -> tuple[list[Mount], Volumes]:
        layers = f"{scratch.on_host}/{_LAYERS}"
        # Not as a volume, beside which Podman mounts a /tmp of its own, sometimes on top.
        mounts = [Mount(place, scratch.on_host, "bind") for place in ("/tmp", "/dev/shm")]
        mounts.append(Mount("/etc/hosts", f"{layers}/hosts", "bind", read_only=True))
        mounts.append(Mount("/var/tmp", f"{layers}/var-tmp", "bind"))
        if snapshot is None:
            return [*mounts, Mount(WORK, f"{layers}/work", "bind")], {}
        with reaching():
            lower = self._engine.api.inspect_volume(snapshot)["Mountpoint"]
        # Without redirects, no folder of the snapshot could be renamed.
        options = f"lowerdir={lower},upperdir={layers}/work,workdir={layers}/overlay,redirect_dir=on"
        # Out of the launcher's reach, and there only so that `docker volume prune` sees it in use.
        anchor = Mount(f"/tmp/{_LAYERS}/snapshot", snapshot, read_only=True, no_copy=True)
        return [*mounts, anchor], {WORK: {"type": "overlay", "device": "overlay", "o": options}}

    def _start_keeper(self, image: str, size: int, count: int) -> _VolumeKeeper:
        options = f"size={size},mode=1777,nosuid,nodev"
        places = [f"/scratch/{number}" for number in range(count)]
        volumes = {place: {"type": "tmpfs", "device": "tmpfs", "o": options} for place in places}
        container = self._engine.start(image, 0, [], volumes, cap_add=["CHOWN", "DAC_OVERRIDE", "FOWNER"])
        try:
            with reaching():
                mounted = self._engine.api.inspect_container(container.name)["Mounts"]
        except SandboxFault:
            container.remove()
            raise
        return _VolumeKeeper(container, [mount for mount in mounted if mount["Destination"] in places])
