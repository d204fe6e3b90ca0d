"""What the rest of the control plane knows about sandboxes."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from control_plane.errors import SandboxFault
from control_plane.record.report import Report

Stream = Literal["stdout", "stderr"]
Limit = Literal["time", "memory", "output"]
OnOutput = Callable[[Stream, bytes], None]
DOCTOR = "Run `uni-gate doctor`, which starts a sandbox and names the fix."
WHAT_IT_NEEDS = "A sandbox needs `python3` with `ctypes`, `git` and `sh`; see docs/sandboxes.md."


@dataclass(frozen=True)
class Job:
    """Apply `diff` to `base_tree`, which must give `tree`, and run `command` there."""

    base_tree: str
    diff: bytes  # Empty to run on the base itself.
    paths: Sequence[str]  # Every path that the diff names, old and new.
    tree: str
    command: Sequence[str]
    is_unhurried: bool = False  # It leaves the spare sandboxes to others.


@dataclass(frozen=True)
class Run:
    """What happened in one sandbox."""

    tree: str  # As the worker derived it from real files.
    files: Mapping[str, str | None]  # SHA-256 for each of the job's paths; None if it is gone.
    exit_code: int | None  # From the runtime; 128 + N after signal N; None if the launcher never started.
    not_started: str | None  # Why the launcher could not be started.
    limit_passed: Limit | None
    stdout: bytes
    stderr: bytes
    seconds: float
    sandbox: Mapping[str, str]  # `kind`, and the image's digest or the runtime's version. Public.
    limits: Mapping[str, int | float | str]  # Only those that were enforced. Public.
    on_overlay: bool = False  # Whether the tree was a copy-on-write view of a snapshot.
    report: Report | None = None  # None if the launcher wrote none.


class CutShort(SandboxFault):
    """Something outside the sandbox is known to have ended `run`, or one of its processes."""

    def __init__(self, cause: SandboxFault, run: Run) -> None:
        super().__init__(cause.reason, cause.how_to_fix)
        self.run = run


class Stop:
    """Lets another thread end a run, which then raises SandboxFault."""

    def __init__(self) -> None:
        self._lock, self._is_set = threading.Lock(), False
        self._action: Callable[[], None] | None = None

    def set(self) -> None:
        with self._lock:
            self._is_set = True
            if self._action:
                self._action()

    def raise_if_set(self) -> None:
        if self._is_set:
            raise SandboxFault(
                "The run was stopped, since nobody wants it any more.", "There is nothing to do."
            )

    @contextmanager
    def by(self, action: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            self.raise_if_set()
            self._action = action
        try:
            yield
        finally:
            with self._lock:
                self._action = None


class Sandboxes(Protocol):
    """A supply of single-use sandboxes. Safe to share between threads."""

    def prepare(self, base_tree: str) -> None:
        """Hint that a job on this base may come. Returns at once and never raises."""

    def check(self, base_tree: str, paths: Sequence[str]) -> None:
        """Raise the SandboxFault that the configured folders would cause in a job on these paths."""

    def identity(self) -> str:
        """Changes when the image or a configured folder is replaced. Raises SandboxFault."""

    def run(
        self, job: Job, on_output: OnOutput | None = None, *, plain: bool = False, stop: Stop | None = None
    ) -> Run:
        """Block until the launcher is done. Raises SandboxFault when there is no true result.

        With `plain`, the tree is never an overlay.
        """

    def close(self) -> None:
        """Stop every sandbox, running ones too, whose `run` then raises SandboxFault."""
