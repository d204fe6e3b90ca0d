"""A tree that is staged once, so that each sandbox pays only for its difference from it."""

import logging
import secrets
import threading
import time
from dataclasses import dataclass, field

from control_plane.errors import GateError
from control_plane.sandboxes.differences import Differences
from control_plane.sandboxes.runtime import SnapshotRuntime, TransientFault
from control_plane.sandboxes.sandbox import Sandbox
from control_plane.sandboxes.tree_date import TreeDate

SMALL = 100  # Objects. So few are staged faster than a view is mounted.
_DRIFTED = 200  # Objects of difference at which a new snapshot pays for itself.
_RETRY_SECONDS = 300

log = logging.getLogger(__name__)


@dataclass
class _Snapshot:
    tree: str
    date: int
    name: str = field(default_factory=lambda: secrets.token_hex(6))
    users: int = 1  # Its views, its builder, and being the current one.


class Snapshots:
    """Keeps one current snapshot. An older one goes with the last sandbox that uses it."""

    def __init__(self, runtime: SnapshotRuntime, differences: Differences, date: TreeDate) -> None:
        self._date = date
        self._runtime = runtime
        self._differences = differences
        self._current: _Snapshot | None = None
        self._builder: Sandbox | None = None
        self._not_before = 0.0
        self._building = threading.Lock()
        self._counting = threading.Lock()

    def view(self, tree: str) -> Sandbox | None:
        """A sandbox on the current snapshot, which is first built if there is none."""
        if self._usable() is None:
            self.renew(tree)
        with self._counting:
            snapshot = self._usable()
            if snapshot is None:
                return None
            snapshot.users += 1
        return self._view_of(snapshot)

    def renew(self, tree: str) -> None:
        """Take a snapshot of `tree`, if that is worth it."""
        with self._building:
            current = self._usable()
            if current is None:
                self._replace(None)
            distance = self._differences.between(current.tree if current else None, tree).objects
            if distance <= (_DRIFTED if current else SMALL) or time.monotonic() < self._not_before:
                return
            snapshot = _Snapshot(tree, self._date.earliest)
            try:
                self._build(snapshot)
                self._replace(snapshot)
            except (GateError, OSError) as error:
                if self._builder is None and isinstance(error, TransientFault):
                    raise  # The engine is away, which says nothing about snapshots.
                self._not_before = max(self._not_before, time.monotonic() + _RETRY_SECONDS)
                log.warning("No snapshot, so landings are slower: %s", error)
            finally:
                self._builder = None
                self._release(snapshot)

    def distrust(self) -> bool:
        """Give up the current snapshot, which may have been deleted under us. False if there is none."""
        return self._replace(None)

    def interrupt(self) -> None:
        """Build no more."""
        self._not_before = float("inf")
        if builder := self._builder:
            builder.abandon()

    def close(self) -> None:
        with self._building:
            self._replace(None)

    def _usable(self) -> _Snapshot | None:
        current = self._current
        return current if current and current.date >= self._date.earliest else None

    def _replace(self, snapshot: _Snapshot | None) -> bool:
        with self._counting:
            former, self._current = self._current, snapshot
            if snapshot:
                snapshot.users += 1
        if former:
            self._release(former)
        return former is not None

    def _build(self, snapshot: _Snapshot) -> None:
        self._builder = Sandbox(self._runtime.start_builder(snapshot.name), snapshot.date)
        self._try(self._builder, snapshot.tree)
        snapshot.date = self._builder.date
        # Some kernels and file systems refuse overlays, and only a trial tells.
        snapshot.users += 1
        self._try(self._view_of(snapshot), snapshot.tree)

    def _try(self, sandbox: Sandbox, tree: str) -> None:
        try:
            sandbox.stage(tree, self._differences)
        finally:
            sandbox.remove()

    def _view_of(self, snapshot: _Snapshot) -> Sandbox:
        try:
            process = self._runtime.start_view(snapshot.name)
        except BaseException:
            self._release(snapshot)
            raise
        return Sandbox(process, snapshot.date, snapshot.tree, lambda: self._release(snapshot))

    def _release(self, snapshot: _Snapshot) -> None:
        with self._counting:
            snapshot.users -= 1
            unused = snapshot.users == 0
        if unused:
            self._runtime.drop(snapshot.name)
