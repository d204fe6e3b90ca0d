"""The server's supply, which has sandboxes waiting and tidies up when nobody is waiting for it."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.sandboxes.differences import Differences
from control_plane.sandboxes.folders import Folders
from control_plane.sandboxes.runtime import Runtime
from control_plane.sandboxes.sandbox import Sandbox
from control_plane.sandboxes.snapshots import Snapshots
from control_plane.sandboxes.supply import Supply

_ROUND_SECONDS = 2.0  # How often idle spares are looked at.
_GRACE_SECONDS = 0.1  # Chores wait this long, to leave the cores to a landing.
_MOVING_GRACE_SECONDS = 0.01  # Long enough to answer whoever waited for a merge.

log = logging.getLogger(__name__)


class _Spare(NamedTuple):
    tree: str
    sandbox: Future[Sandbox]
    since: float


class SupplyWithSpares(Supply):
    def __init__(
        self,
        runtime: Runtime,
        config: Config,
        folders: Folders,
        differences: Differences,
        snapshots: Snapshots | None,
    ) -> None:
        super().__init__(runtime, config.launcher, folders, differences, snapshots)
        self._policy = config.sandbox
        self._spares: list[_Spare] = []
        self._used: list[Sandbox] = []
        self._expected: str | None = None
        self._expected_since = 0.0
        self._due = float("inf")
        self._swept = self._has_moved = False
        self._sweeping = threading.Lock()
        self._starters = ThreadPoolExecutor(max(1, self._policy.spares), "sandbox-start")
        self._cleaner = ThreadPoolExecutor(2, "sandbox-clean")
        self._renewer = ThreadPoolExecutor(1, "sandbox-snapshot")
        self._renewer.submit(self._sweep)
        self._keeper = threading.Thread(target=self._keep, name="sandbox-keep", daemon=True)
        self._keeper.start()

    def prepare(self, base_tree: str) -> None:
        with self._changed:
            if self._closed:
                return
            moved = base_tree != self._expected
            self._expected, self._expected_since = base_tree, time.monotonic()
            self._has_moved |= moved
            if moved or not self._spares:
                self._schedule(_MOVING_GRACE_SECONDS if self._spares else 0)

    def _take(self, tree: str) -> Sandbox:
        with self._changed:
            self._expected, self._expected_since = self._expected or tree, time.monotonic()
            spare = min(
                self._spares, key=lambda each: (each.tree != tree, not each.sandbox.done()), default=None
            )
            if spare:
                self._spares.remove(spare)
            self._schedule(_GRACE_SECONDS if self._stocked() else 0)
        return self._ready(spare, tree)

    def _discard(self, sandbox: Sandbox) -> None:
        with self._changed:
            self._used.append(sandbox)
            self._schedule(_GRACE_SECONDS)

    def _stocked(self) -> bool:
        return any(spare.sandbox.done() for spare in self._spares)

    def _ready(self, spare: _Spare | None, tree: str) -> Sandbox:
        """The spare, brought to `tree`. Whatever is wrong with it, a new sandbox takes its place."""
        if spare:
            with suppress(GateError, OSError):
                sandbox = spare.sandbox.result()
                if self._is_fit(sandbox) and (sandbox.tree == tree or self._can_move(sandbox, tree)):
                    return sandbox if sandbox.tree == tree else self._stage(sandbox, tree)
                self._discard(sandbox)
        self._folders.check_clear_of(tree)
        return self._start(tree)

    def _can_move(self, sandbox: Sandbox, tree: str) -> bool:
        return sandbox.can_forget and (sandbox.is_overlay or sandbox.tree_mib == self._room_for(tree))

    def _is_fit(self, sandbox: Sandbox) -> bool:
        if sandbox.date < self._folders.tree_date.earliest:
            return False
        with suppress(GateError, OSError):
            return sandbox.process.alive() and sandbox.folders == self._folders.identities()
        return False

    def _sweep(self) -> None:
        """Once, but an engine that is down at start-up is swept when it is back."""
        with self._sweeping:
            if not self._swept:
                self._runtime.sweep()
                if self._snapshots:
                    self._snapshots.take_over(self._cleaner.submit)
                self._swept = True

    def _renew(self, snapshots: Snapshots) -> None:
        assert self._expected
        self._sweep()
        self._folders.check_clear_of(self._expected)
        self._folders.mounts()  # A missing folder would be blamed on the snapshot.
        snapshots.renew(self._expected)

    def _schedule(self, delay: float) -> None:
        self._due = min(self._due, time.monotonic() + delay)
        self._changed.notify_all()

    def _keep(self) -> None:
        while self._wait_for_round():
            # Not under the lock, since an engine may be slow to answer.
            spent = [spare for spare in list(self._spares) if self._is_spent(spare)]
            with self._changed:
                for spare in spent:
                    self._retire(spare)
                if self._has_moved and self._snapshots:
                    self._renewer.submit(self._renew, self._snapshots)
                self._has_moved = False
                self._restock()
                while self._used:
                    self._cleaner.submit(self._remove, self._used.pop())
                if self._spares:
                    behind = any(spare.tree != self._expected for spare in self._spares)
                    self._schedule(_GRACE_SECONDS if behind else _ROUND_SECONDS)

    def _wait_for_round(self) -> bool:
        with self._changed:
            while not self._closed and (delay := self._due - time.monotonic()) > 0:
                self._changed.wait(min(delay, threading.TIMEOUT_MAX))
            self._due = float("inf")
            return not self._closed

    def _is_spent(self, spare: _Spare) -> bool:
        started = spare.sandbox
        return started.done() and (
            started.exception() is not None or self._is_old(spare.since) or not self._is_fit(started.result())
        )

    def _is_old(self, since: float) -> bool:
        return time.monotonic() - since >= self._policy.idle_seconds

    def _retire(self, spare: _Spare) -> None:
        if spare not in self._spares:
            return  # A job has taken it meanwhile.
        self._spares.remove(spare)
        if error := spare.sandbox.exception():
            log.warning("No spare sandbox: %s", error)
            self._expected_since = float("-inf")  # Try again at the next hint, not in a loop.
        else:
            self._used.append(spare.sandbox.result())

    def _restock(self) -> None:
        tree = self._expected
        if tree is None or self._is_old(self._expected_since):
            return
        for place, spare in enumerate(self._spares):
            if spare.tree != tree and spare.sandbox.done():
                self._spares[place] = spare._replace(tree=tree, sandbox=self._order(spare, tree))
                break  # One a round, so that the first is ready soonest.
        while len(self._spares) < self._policy.spares:
            self._spares.append(_Spare(tree, self._order(None, tree), time.monotonic()))

    def _order(self, spare: _Spare | None, tree: str) -> Future[Sandbox]:
        return self._starters.submit(self._ready, spare, tree)

    def _wind_down(self) -> None:
        self._keeper.join()
        for pool in (self._starters, self._renewer, self._cleaner):
            pool.shutdown()
