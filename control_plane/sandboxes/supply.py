"""Sandboxes on demand: started, staged, used once and removed."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tenacity import retry, retry_if_exception_type, stop_after_attempt, stop_after_delay, wait_exponential

from control_plane.config.sandbox import LauncherConfig
from control_plane.config.section import MIB
from control_plane.errors import GateError, SandboxFault
from control_plane.sandboxes.differences import Differences
from control_plane.sandboxes.folders import Folders
from control_plane.sandboxes.interface import DOCTOR, Job, OnOutput, Run, Stop
from control_plane.sandboxes.runtime import Runtime, TransientFault
from control_plane.sandboxes.sandbox import Sandbox
from control_plane.sandboxes.snapshots import SMALL, Snapshots


class Supply:
    """Starts a sandbox for each job, and has removed it by the time that `run` returns."""

    def __init__(
        self,
        runtime: Runtime,
        config: LauncherConfig,
        folders: Folders,
        differences: Differences,
        snapshots: Snapshots | None = None,
    ) -> None:
        self._runtime = runtime
        self._config = config
        self._folders = folders
        self._differences = differences
        self._snapshots = snapshots
        self._changed = threading.Condition()
        self._closed = False
        self._calls = 0
        self._living: set[Sandbox] = set()

    def prepare(self, base_tree: str) -> None:
        """Nothing is started early."""

    def check(self, base_tree: str, paths: Sequence[str]) -> None:
        self._folders.check_clear_of(base_tree, paths)
        self._folders.mounts()
        if paths:  # This walks the folders, which is too slow for each look at a request.
            self._folders.update_tree_date()

    @retry(
        retry=retry_if_exception_type(TransientFault),
        stop=stop_after_attempt(5),
        wait=wait_exponential(0.1),
        reraise=True,
    )
    def identity(self) -> str:
        with self._call():
            changed_at = [mount.source.stat().st_mtime_ns for mount in self._folders.mounts()]
            return repr((self._runtime.identity(), self._folders.identities(), changed_at))

    def run(
        self, job: Job, on_output: OnOutput | None = None, *, plain: bool = False, stop: Stop | None = None
    ) -> Run:
        with self._call():
            self._folders.check_clear_of(job.base_tree, job.paths)
            self._folders.update_tree_date()
            is_own = plain or job.is_unhurried
            sandbox = self._start(job.base_tree, plain=plain) if is_own else self._take(job.base_tree)
            try:
                with (stop or Stop()).by(sandbox.abandon):
                    return sandbox.launch(job, self._config, self._folders, on_output)
            finally:
                self._discard(sandbox)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            living = list(self._living)
        if self._snapshots:
            self._snapshots.interrupt()
        for sandbox in living:
            sandbox.abandon()
        with self._changed:
            self._changed.wait_for(lambda: self._calls == 0)
        self._wind_down()
        for sandbox in list(self._living):
            self._remove(sandbox)
        self._runtime.close()

    def _sweep(self) -> None:
        """Leftovers are the server's to remove, since one may be running beside this command."""

    def _wind_down(self) -> None:
        """Wait for background work, of which there is none here."""

    def _take(self, tree: str) -> Sandbox:
        return self._start(tree)

    def _discard(self, sandbox: Sandbox) -> None:
        self._remove(sandbox)

    # Only here is anything retried: no job has been sent, so no launcher can have run.
    @retry(
        retry=retry_if_exception_type(TransientFault),
        stop=stop_after_attempt(5) | stop_after_delay(20),
        wait=wait_exponential(0.1),
        reraise=True,
    )
    def _start(self, tree: str, *, plain: bool = False) -> Sandbox:
        self._refuse_if_closed()
        self._sweep()
        folders = self._folders.identities()
        snapshots = None if plain else self._snapshots
        try:
            view = snapshots.view(tree) if snapshots else None
            sandbox = view or self._start_plain(tree)
            sandbox.folders = folders
            with self._changed:
                self._living.add(sandbox)
            return self._stage(sandbox, tree)
        except SandboxFault as fault:
            if not self._closed and snapshots and snapshots.distrust():
                raise TransientFault(fault.reason, fault.how_to_fix) from fault
            raise

    def _start_plain(self, tree: str) -> Sandbox:
        size = self._differences.bytes_on_disk(tree)
        if size > self._config.disk_mib * MIB:
            raise SandboxFault(
                f"This run needs the whole tree on the scratch disk, and its {size // MIB + 1} MiB "
                f"are more than the {self._config.disk_mib} MiB allowed.",
                f"Set `launcher.disk_mib` to {size // MIB + 1} or more, and try again.",
            )
        room = self._room_for(tree)
        return Sandbox(self._runtime.start(room), self._folders.tree_date.earliest, tree_mib=room)

    def _room_for(self, tree: str) -> int:
        """The MiB that a plain tree gets on top of the limits, to leave a launcher what an overlay does."""
        return 2 * self._differences.bytes_on_disk(tree) // MIB  # Once as files, and once as git objects.

    def _stage(self, sandbox: Sandbox, tree: str) -> Sandbox:
        try:
            self._refuse_if_closed()
            # A whole tree is quicker and smaller as one pack, but then it cannot move to another base.
            loose = sandbox.tree is not None or self._differences.between(None, tree).objects <= SMALL
            sandbox.stage(tree, self._differences, loose=loose)
        except BaseException:
            self._remove(sandbox)
            raise
        return sandbox

    def _remove(self, sandbox: Sandbox) -> None:
        with self._changed:
            if sandbox not in self._living:
                return
            self._living.remove(sandbox)
        sandbox.remove()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise SandboxFault("No sandbox starts while the server is shutting down.", "Start it again.")

    @contextmanager
    def _call(self) -> Iterator[None]:
        """Count a running call for `close`, and let it fail in one way only."""
        with self._changed:
            self._refuse_if_closed()
            self._calls += 1
        try:
            yield
        except SandboxFault:
            raise
        except GateError as error:
            raise SandboxFault(error.reason, error.how_to_fix) from error
        except OSError as error:
            raise SandboxFault(f"The sandbox failed: {error}.", DOCTOR) from error
        finally:
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()
