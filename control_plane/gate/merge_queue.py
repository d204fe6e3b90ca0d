"""The merge queue's one thread, which does for each branch what the planner says."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.errors import Forbidden, GateError, describe
from control_plane.gate.events import Event
from control_plane.gate.readiness import Readiness
from control_plane.gate.register import Register
from control_plane.git.repository import Branch, Repository
from control_plane.merging.advance import BranchMoved, advance
from control_plane.merging.on_branch import OnBranch
from control_plane.merging.planner import Status, plan
from control_plane.merging.stack import Candidate, Fit, Fits, Stack
from control_plane.merging.trials import Trials
from control_plane.record.files import tracks_record
from control_plane.recording.known import recall
from control_plane.recording.recorder import Recorder
from control_plane.runs.queue import RunQueue
from control_plane.state.request import MergeStatus, Request
from control_plane.state.requests import Conflict, Requests
from control_plane.state.tokens import Caller, Tokens

_LARGEST_BATCH = 50
_ROUND_SECONDS = 1.0  # How often a queue that is held up, or whose branch may have moved, is looked at.
_QUIET_SECONDS = 0.15  # While changes keep coming, a sandbox is kept free for the batch that they will make.
_PATIENCE_SECONDS = 1.0
_GATHERING_SECONDS = 0.02  # Approvals that come together are merged together, after one run.
_ALREADY = "The branch had the change already."
log = logging.getLogger(__name__)


@dataclass
class _Lane:
    """What is remembered about one branch's queue."""

    trials: Trials
    fits: Fits = field(default_factory=dict)
    candidates: dict[tuple[str, MergeStatus | None], Candidate] = field(default_factory=dict)
    passed_at: float | None = None
    trouble: str | None = None


@dataclass
class MergeQueue:
    repository: Repository
    config: Config
    requests: Requests
    tokens: Tokens
    register: Register
    recorder: Recorder
    readiness: Readiness
    runs: RunQueue
    on_branch: OnBranch
    about_to_land: Callable[[], set[str]]

    def __post_init__(self) -> None:
        self._lanes: dict[Branch, _Lane] = {}
        self._news, self._stopping, self._last_arrival = threading.Event(), False, 0.0
        self._gathering_since = 0.0
        self._thread = threading.Thread(target=self._work, name="merge")

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A merge that is being written is finished. The rest stay queued for the next start."""
        self._stopping = True
        self._news.set()
        if self._thread.is_alive():
            self._thread.join()

    def hear(self, event: Event) -> None:
        if event.request.merge and event.request.merge.state == "queued":
            earlier, self._last_arrival = self._last_arrival, time.monotonic()
            if self._last_arrival - earlier >= _QUIET_SECONDS:
                self._gathering_since = self._last_arrival
            self._news.set()

    def trouble(self, branch: Branch) -> str | None:
        lane = self._lanes.get(branch)
        return lane.trouble if lane else None

    def held_up(self) -> int:
        return sum(bool(lane.trouble) for lane in list(self._lanes.values()))

    def enqueue(self, operator: Caller, request: Request) -> Event | None:
        """An operator's explicit act, which has a failed launcher run again. None if it is queued already."""
        if operator.role != "operator":
            raise Forbidden("Only an operator's token can merge.", "Ask an operator.")
        if request.state != "landed":
            raise Conflict(
                f"The request is {request.state}.", "Only a request that has landed can be merged."
            )
        if request.merge and request.merge.state == "queued":
            return None
        return self.register.merge(
            request, MergeStatus(state="queued", asked_by=operator.name, asked_at=now())
        )

    def _work(self) -> None:
        while not self._stopping:
            self._news.clear()
            try:
                pause = self._round()
            except Exception:
                log.exception("merge_queue_failed")
                pause = _ROUND_SECONDS
            self._news.wait(pause)

    def _round(self) -> float | None:
        """How long to wait for news before the next."""
        queues: dict[Branch, list[Request]] = {}
        coming, queued = self.about_to_land(), self.requests.queued()
        is_patient = time.monotonic() - self._gathering_since < _PATIENCE_SECONDS
        if queued and coming - {request.id for request in queued} and is_patient:
            return _GATHERING_SECONDS
        for request in queued:
            queues.setdefault(self.readiness.branch_of(request.change), []).append(request)
        for branch in self._lanes.keys() - queues.keys():
            self._lanes.pop(branch).trials.forget()
        pauses = []
        for branch, queue in queues.items():
            lane = self._lanes.setdefault(branch, _Lane(Trials(self.runs, self._news.set)))
            try:
                pauses.append(self._step(branch, lane, queue[:_LARGEST_BATCH]))
                lane.trouble = lane.trials.trouble()
            except BranchMoved:
                pauses.append(0)
            except Exception as error:
                trouble = describe(error)
                if trouble != lane.trouble:
                    facts = {"branch": branch, "reason": trouble}
                    log.warning(
                        "merge_held_up", exc_info=not isinstance(error, GateError), extra={"facts": facts}
                    )
                lane.trouble = trouble
                pauses.append(_ROUND_SECONDS)
        return min(pauses, default=None)

    def _step(self, branch: Branch, lane: _Lane, queue: list[Request]) -> float:
        self.recorder.require_sound()
        stack = Stack(self.repository.store, self.config, self.repository.require_tip(branch), lane.fits)
        lane.candidates = {
            key: lane.candidates.get(key) or self._candidate(each)
            for each in queue
            if (key := (each.id, each.merge))
        }
        stacked: list[Request] = []
        for request in queue:
            if commit := self._merged_as(branch, stack.tip, request):
                self.register.merge(request, MergeStatus(state="merged", commit=commit, reason=_ALREADY))
                return 0
            fit = stack.add(lane.candidates[request.id, request.merge])
            if not stack.layers:
                self._settle_misfit(branch, stack.tip, request, fit)
                return 0
            if len(stack.layers) > len(stacked):  # Any other is judged once those before it have been.
                stacked.append(request)
        lane.fits, statuses = stack.fits, lane.trials.statuses(stack)
        is_quiet = time.monotonic() - self._last_arrival >= _QUIET_SECONDS
        planned = plan(statuses, self.runs.parallel if is_quiet else 1)
        if planned.advance and self._is_worth_waiting(lane, stack, statuses[planned.advance :]):
            return _QUIET_SECONDS
        if planned.advance:
            merge = advance(
                self.repository,
                self.config,
                self.recorder,
                branch,
                lane.trials.tested(stack, planned.advance),
            )
            self.on_branch.note(merge)
            lane.passed_at = None
            for request, change in zip(stacked, merge.changes, strict=False):
                self.register.merge(request, MergeStatus(state="merged", commit=change.commit))
        elif planned.reject:
            failure = lane.trials.failure(stack, 1)
            assert failure
            reverted = self.on_branch.commits(branch, stack.tip).get(stacked[0].change.tag)
            run = failure.run.number if failure.run else None
            self.register.merge(
                stacked[0], MergeStatus(state="failed", reason=failure.reason, run=run, commit=reverted)
            )
            lane.trials.forget(stack.layers[0].tree)
        else:
            lane.trials.keep_testing(stack, planned.test)
            return _ROUND_SECONDS if is_quiet else _QUIET_SECONDS
        return 0

    def _is_worth_waiting(self, lane: _Lane, stack: Stack, longer: list[Status]) -> bool:
        """A record commit changes every longer prefix's tree, which would waste the runs on them."""
        lane.passed_at = lane.passed_at or time.monotonic()
        is_early = time.monotonic() - lane.passed_at < _PATIENCE_SECONDS
        return "running" in longer and is_early and tracks_record(self.repository.store, stack.tip)

    def _merged_as(self, branch: Branch, tip: str, request: Request) -> str | None:
        """It may have been adopted meanwhile. Only an operator brings back a change that was reverted."""
        if request.merge and request.merge.asked_by:
            return self.on_branch.holding(branch, tip, request.change.tag)
        return self.on_branch.commits(branch, tip).get(request.change.tag)

    def _candidate(self, request: Request) -> Candidate:
        row, asked = self.recorder.journal.landing_of(request.id, request.change.tag), request.merge
        assert row and asked
        return Candidate.of(
            self.repository.store, recall(row), self.tokens.email_of, asked.asked_by, asked.asked_at
        )

    def _settle_misfit(self, branch: Branch, tip: str, request: Request, fit: Fit) -> None:
        """It conflicts with the tip, or would change nothing."""
        commit = self.on_branch.commits(branch, tip).get(request.change.tag)
        if fit.conflicts and not commit:
            status = MergeStatus(state="conflict", reason=fit.reason)
        else:
            status = MergeStatus(state="merged", commit=commit or tip, reason=_ALREADY)
        self.register.merge(request, status)
