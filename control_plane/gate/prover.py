"""Working out the proof of each rehearsed request, with what the machine has to spare."""

import itertools
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from control_plane.config.load import Config
from control_plane.errors import GateError, describe
from control_plane.gate.events import Event
from control_plane.gate.proofs import Proofs
from control_plane.git.store import ObjectStore
from control_plane.landing.tree import bench_for
from control_plane.proving.experiment import Experiment
from control_plane.proving.trial_runs import Abandoned, TrialRuns
from control_plane.proving.variants import Variants
from control_plane.record.proof import Proof
from control_plane.runs.queue import RunQueue
from control_plane.state.request import Request
from control_plane.state.requests import Requests
from control_plane.text import quote_path

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Task:
    request: Request
    run: int  # The rehearsal's.
    proof: Proof = field(default_factory=Proof)
    runs: TrialRuns | None = None


class _Stage:
    """A few threads, which take the waiting tasks with agents in turn."""

    def __init__(self, threads: int, work: Callable[[_Task], None]) -> None:
        self._threads, self._work, self._lock = ThreadPoolExecutor(threads, "proof"), work, threading.Lock()
        self._waiting, self._turns, self._last_turn = list[_Task](), itertools.count(1), dict[str, int]()

    def add(self, task: _Task) -> None:
        with self._lock, suppress(RuntimeError):  # The server is stopping, and the next one will see to it.
            self._waiting.append(task)
            self._threads.submit(self._take_one)

    def stop(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _take_one(self) -> None:
        with self._lock:
            task = min(self._waiting, key=lambda task: self._last_turn.get(task.request.proposer, 0))
            self._waiting.remove(task)
            self._last_turn[task.request.proposer] = next(self._turns)
        self._work(task)


@dataclass
class Prover:
    config: Config
    store: ObjectStore
    requests: Requests
    proofs: Proofs
    runs: RunQueue
    can_afford_extras: Callable[[str], bool]

    def __post_init__(self) -> None:
        self._lock, self._tasks = threading.Lock(), dict[str, _Task]()
        threads = max(1, self.runs.parallel - 1)
        self._comparing = _Stage(threads, lambda task: self._guarded(task, self._compare))
        self._undoing = _Stage(threads, lambda task: self._guarded(task, self._undo))

    def hear(self, event: Event) -> None:
        if event.request.rehearsal:
            self.follow(event.request.id)

    def follow(self, request_id: str) -> None:
        """Once this returns for a request that is no longer pending, its proof does not change."""
        with self._lock:
            request, earlier = self.requests.get(request_id), self._tasks.get(request_id)
            is_wanted = self.proofs.are_made and request.state == "pending"
            run = request.rehearsal.run if is_wanted and request.rehearsal else None
            if earlier and earlier.run == run:
                return
            self._tasks.pop(request_id, None)
            if run and not self.proofs.is_done(request_id, run):
                task = self._tasks[request_id] = _Task(request, run)
                self._comparing.add(task)
        if earlier and earlier.runs:
            _abandon_soon(earlier.runs)

    def stop(self) -> None:
        with self._lock:
            tasks, self._tasks = list(self._tasks.values()), {}
        for runs in filter(None, (task.runs for task in tasks)):
            runs.abandon()
        self._comparing.stop()
        self._undoing.stop()

    def _compare(self, task: _Task) -> None:
        rehearsal, request = self.runs.archive.table.get(task.run), task.request
        if rehearsal is None:
            raise GateError("The rehearsal's run is no longer kept.", "Have it run again.")
        assert request.rehearsal
        rehearsal = rehearsal.model_copy(update={"verdict": request.rehearsal.verdict})  # As it was settled.
        task.runs = TrialRuns(self.runs, self.store, request.change.base_tree, rehearsal, request.proposer)
        # What an earlier run of this tree showed stays in sight meanwhile.
        self._keep(task, self.proofs.read(request.id).model_copy(update={"state": "running"}))
        self._keep(task, self._experiment(task).compare())
        self._undoing.add(task)

    def _undo(self, task: _Task) -> None:
        can_go_on = partial(self.can_afford_extras, task.request.proposer)
        for proof in self._experiment(task).undo_hunks(task.proof, can_go_on):
            self._keep(task, proof)

    def _experiment(self, task: _Task) -> Experiment:
        assert task.runs
        change, config = task.request.change, self.config.proof
        bench = bench_for(self.store, task.request, self.requests)
        variants = Variants(bench, change.base_tree, change.tree, config.test_files)
        return Experiment(config, quote_path(change.launcher.path), variants, task.runs)

    def _guarded(self, task: _Task, step: Callable[[_Task], None]) -> None:
        if self._tasks.get(task.request.id) is not task:
            return
        try:
            step(task)
        except Abandoned:
            pass
        except Exception as error:
            if not isinstance(error, GateError):
                log.exception("proof_failed", extra={"facts": {"request_id": task.request.id}})
            notes = [*task.proof.notes, f"It could not be finished. {describe(error)}"]
            with suppress(Abandoned, GateError):
                self._keep(task, task.proof.model_copy(update={"state": "done", "notes": notes}))

    def _keep(self, task: _Task, proof: Proof) -> None:
        with self._lock:
            if self._tasks.get(task.request.id) is not task:
                raise Abandoned
            task.proof = proof
            self.proofs.write(task.request, task.run, proof)
            if proof.state == "done":
                del self._tasks[task.request.id]


def _abandon_soon(runs: TrialRuns) -> None:
    """Stopping a container takes a while, and an approval does not wait for that."""
    threading.Thread(target=runs.abandon, name="proof-stop").start()
