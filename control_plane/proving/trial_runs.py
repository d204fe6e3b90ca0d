"""The runs of one proof, each asked of the queue and waited for."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

from control_plane.git.store import ObjectStore
from control_plane.git.workbench import Workbench
from control_plane.proving.outcomes import Outcomes
from control_plane.proving.variants import Variant
from control_plane.record.proof import ProofRun, Role
from control_plane.runs.jobs import job_between
from control_plane.runs.queue import Ask, Priority, RunQueue, Ticket
from control_plane.sandboxes.interface import Job
from control_plane.state.runs import KnownRun


class Abandoned(Exception):
    """Nobody wants the proof any more."""


@dataclass
class TrialRuns:
    """For one thread, but for `abandon`."""

    queue: RunQueue
    store: ObjectStore
    base_tree: str
    rehearsal: KnownRun
    agent: str
    listed: dict[int, ProofRun] = field(default_factory=dict)  # By the run's number.
    seconds: float = 0  # How long its own runs have held a sandbox.

    def __post_init__(self) -> None:
        self._lock, self.is_abandoned = threading.Lock(), False
        self._ticket: Ticket | None = None

    def abandon(self) -> None:
        with self._lock:
            self.is_abandoned, ticket = True, self._ticket
        if ticket:
            self.queue.cancel(ticket)

    def known(self, variant: Variant) -> Sequence[KnownRun]:
        if variant.tree == self.rehearsal.tree:  # Only an operator can have that tree run again.
            return [self.rehearsal]
        runs = self.queue.all_known(variant.tree, self.rehearsal.command)
        return [run for run in runs if self.rehearsal.on_overlay or not run.is_rough]

    def outcomes(
        self, variant: Variant, role: Role, repeat: int = 0, patience: float | None = None
    ) -> Outcomes:
        """Of the tree's first run, or a repeat. Raises TimeoutError after `patience` seconds of running."""
        known = self.known(variant)
        run = known[repeat] if repeat < len(known) else self._run(variant, role, known, patience)
        self.listed.setdefault(run.number, ProofRun(role=role, tree=run.tree, verdict=run.verdict))
        return Outcomes(run.verdict, self.queue.archive.listing(run.number))

    def _run(
        self, variant: Variant, role: Role, known: Sequence[KnownRun], patience: float | None
    ) -> KnownRun:
        command, started = self.rehearsal.command, list[float]()

        def make_job() -> Job:
            return job_between(Workbench(self.store, variant.objects), self.base_tree, variant.tree, command)

        ask = Ask(
            variant.tree,
            command,
            make_job,
            Priority.UNDOING if role == "hunk undone" else Priority.COMPARISON,
            self.agent,
            may_be_rough=self.rehearsal.on_overlay,  # The change passed on one, so no overlay is to blame.
            will_do=lambda run: all(run.number != each.number for each in known),
            on_start=lambda: started.append(time.monotonic()),
        )
        with self._lock:
            if self.is_abandoned:
                raise Abandoned
            ticket = self._ticket = self.queue.ask(ask)
        try:
            return self._wait(ticket, started, patience)
        except CancelledError:
            raise Abandoned from None
        finally:
            self.seconds += time.monotonic() - started[-1] if started else 0

    def _wait(self, ticket: Ticket, started: list[float], patience: float | None) -> KnownRun:
        """A run that gave way to another begins anew, and so does its time."""
        while True:
            try:
                return ticket.outcome.result(None if patience is None else 0.25)
            except TimeoutError:
                assert patience is not None
                if started and self.queue.is_running(ticket) and time.monotonic() - started[-1] > patience:
                    self.queue.cancel(ticket)
                    raise
