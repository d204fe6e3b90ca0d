"""The little that each kind of sandbox must provide. Everything else is written once, on top of this."""

import signal
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from control_plane.config.load import Config
from control_plane.errors import SandboxFault
from control_plane.sandboxes.interface import Stream

KILLED = 128 + signal.SIGKILL
HELD_UP_SECONDS = 5  # A guard that is later than this has not enforced its limit.


class TransientFault(SandboxFault):
    """A fault that another sandbox may not have. It is retried, unless the job has been sent."""


class Exit(NamedTuple):
    code: int  # 128 + N after signal N.
    out_of_memory: bool = False  # At the sandbox's own limit.
    disturbance: SandboxFault | None = None  # What, outside the sandbox, had a hand in this end.


def held_up(limit: str) -> SandboxFault:
    return SandboxFault(
        f"The gate was held up while the launcher ran, so it could not enforce the {limit} limit.",
        "Do not suspend the gate or block its output, check the machine's load, and try again.",
    )


def with_room(config: Config, tree_mib: int) -> Config:
    """For a container, whose scratch disk counts as memory too."""
    launcher = config.launcher
    raised = {"disk_mib": launcher.disk_mib + tree_mib, "memory_mib": launcher.memory_mib + tree_mib}
    return config.model_copy(update={"launcher": launcher.model_copy(update=raised)})


class Process(Protocol):
    """The worker, running in a sandbox of its own with a writable /work and /tmp."""

    @property
    def sandbox(self) -> Mapping[str, str]:
        """For `Run.sandbox`."""

    @property
    def limits(self) -> Mapping[str, int | float | str]:
        """For `Run.limits`: what this sandbox enforces. Time and output are added for every kind."""

    def send(self, data: bytes) -> None:
        """Write all of `data` to stdin. Raises OSError or SandboxFault if that cannot be done."""

    def output(self) -> Iterator[tuple[Stream, bytes]]:
        """Pieces of output as they come, until the process is over. Called once."""

    def wait(self) -> Exit:
        """After the output's end or `kill`. Raises SandboxFault if it cannot tell how the process ended."""

    def junit(self) -> list[bytes] | str:
        """After `wait`: what the launcher left as its report, or why that cannot be read."""

    def alive(self) -> bool:
        """Whether an idle worker is still there and fit for a job."""

    def kill(self) -> None:
        """From any thread, at any time: stop it all, and unblock `send` and `output`. Never raises."""

    def remove(self) -> None:
        """Kill it if need be, and free all that it holds. Called once, last. Never raises."""


class Runtime(Protocol):
    """One kind of sandbox. Safe to share between threads."""

    def start(self, tree_mib: int = 0) -> Process:
        """A sandbox with an empty /work, whose limits leave that much more room. Raises SandboxFault."""

    def identity(self) -> str:
        """Of what a new sandbox would run on, such as the image. Raises SandboxFault."""

    def sweep(self) -> None:
        """Remove what an earlier server left, but for snapshots. Done first. Raises SandboxFault."""

    def close(self) -> None:
        """Called when every process has been removed. Never raises."""


@runtime_checkable
class SnapshotRuntime(Runtime, Protocol):
    """A kind that can give sandboxes a copy-on-write view of a tree that was staged once."""

    def start_builder(self, snapshot: str) -> Process:
        """A sandbox whose /work outlives it, under the name `snapshot`. What is there already stays."""

    def start_view(self, snapshot: str) -> Process:
        """A sandbox whose /work starts as the snapshot, and cannot change it."""

    def snapshots(self) -> list[str]:
        """The names of this owner's. Raises SandboxFault."""

    def drop(self, snapshot: str) -> None:
        """Never raises."""
