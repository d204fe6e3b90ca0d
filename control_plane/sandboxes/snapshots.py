"""A tree that is staged once, so that each sandbox pays only for its difference from it."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from operator import call
from pathlib import Path

from control_plane.errors import GateError
from control_plane.sandboxes.differences import Differences
from control_plane.sandboxes.kept_snapshot import KeptSnapshot, read_note, write_note
from control_plane.sandboxes.runtime import Process, SnapshotRuntime, TransientFault
from control_plane.sandboxes.sandbox import Sandbox
from control_plane.sandboxes.tree_date import TreeDate

SMALL = 100  # Objects. So few are staged faster than a view is mounted.
_DRIFTED = 200  # Objects of difference at which a new snapshot pays for itself.
_RETRY_SECONDS = 300
Start = Callable[[str], Process]
When = Callable[[Callable[[], None]], object]
"""Does a chore, now or on another thread."""

log = logging.getLogger(__name__)


@dataclass
class _Snapshot:
    tree: str
    date: int
    name: str = field(default_factory=lambda: secrets.token_hex(6))
    users: int = 1  # Its views, its builder, and being the current one.


class Snapshots:
    """Keeps one current snapshot, which outlasts the server. An older one goes with its last sandbox."""

    def __init__(
        self, runtime: SnapshotRuntime, differences: Differences, date: TreeDate, note: Path
    ) -> None:
        self._date = date
        self._note = note
        self._runtime = runtime
        self._differences = differences
        self._current: _Snapshot | None = None
        self._builder: Sandbox | None = None
        self._not_before = 0.0
        self._building = threading.Lock()
        self._counting = threading.Lock()

    def take_over(self, later: When) -> None:
        """Go on with the last server's snapshot, if it is untouched. All else is removed `later`."""
        kept = read_note(self._note)
        for name in self._runtime.snapshots():
            if kept is None or name != kept.name:
                later(partial(self._runtime.drop, name))
                continue
            snapshot, is_untouched = _Snapshot(kept.tree, kept.date, name), False
            start = self._runtime.start_builder  # Through an overlay, the look takes three times as long.
            with suppress(GateError, OSError), self._visit(snapshot, start, later) as builder:
                is_untouched = builder.fingerprint() == kept.fingerprint
            if is_untouched:
                self._current = snapshot
            else:
                later(partial(self._release, snapshot))

    def view(self, tree: str) -> Sandbox | None:
        """A sandbox on the current snapshot, which is first built if there is none."""
        if self._usable() is None:
            self.renew(tree)
        with self._counting:
            snapshot = self._usable()
            if snapshot is None:
                return None
            snapshot.users += 1
        return self._sandbox_on(snapshot, self._runtime.start_view)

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
                write_note(self._note, self._build(snapshot))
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

    def _usable(self) -> _Snapshot | None:
        current = self._current
        is_usable = current and current.date >= self._date.earliest and self._differences.knows(current.tree)
        return current if is_usable else None

    def _replace(self, snapshot: _Snapshot | None) -> bool:
        with self._counting:
            former, self._current = self._current, snapshot
            if snapshot:
                snapshot.users += 1
        if former:
            self._release(former)
        return former is not None

    def _build(self, snapshot: _Snapshot) -> KeptSnapshot:
        self._builder = builder = Sandbox(self._runtime.start_builder(snapshot.name), snapshot.date)
        try:
            builder.stage(snapshot.tree, self._differences)
            fingerprint = builder.fingerprint()
        finally:
            builder.remove()
        snapshot.date = builder.date
        # Some kernels and file systems refuse overlays, and only a trial tells.
        with self._visit(snapshot, self._runtime.start_view, call) as view:
            view.stage(snapshot.tree, self._differences)
        return KeptSnapshot(
            name=snapshot.name, tree=snapshot.tree, date=snapshot.date, fingerprint=fingerprint
        )

    @contextmanager
    def _visit(self, snapshot: _Snapshot, start: Start, when: When) -> Iterator[Sandbox]:
        """A sandbox that never gets a launcher."""
        snapshot.users += 1
        sandbox = self._sandbox_on(snapshot, start)
        try:
            yield sandbox
        finally:
            when(sandbox.remove)

    def _sandbox_on(self, snapshot: _Snapshot, start: Start) -> Sandbox:
        try:
            process = start(snapshot.name)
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
