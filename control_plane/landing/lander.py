"""Taking approved requests through a sandbox. The server owns this work, not the call that asked for it."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_when_event_set, wait_exponential

from control_plane.checks.staleness import why_stale
from control_plane.errors import GateError, SandboxFault
from control_plane.gate.metrics import Metrics
from control_plane.git.repository import Repository
from control_plane.landing.recorder import CannotLand, Recorder
from control_plane.model import ApprovedChange, Request, State
from control_plane.runs.runner import Runner
from control_plane.sandboxes.interface import Job, Run, Stream
from control_plane.state.database import Database
from control_plane.state.journal import GATE
from control_plane.state.requests import Requests

_LIVE_BYTES = 64 << 10
log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass
class Progress:
    stage: str = "waiting for a free sandbox"
    output: bytes = b""  # The end of what the launcher has printed so far.
    trouble: str | None = None  # Why the landing is held up.

    def add_output(self, _stream: Stream, data: bytes) -> None:
        self.output = (self.output + data)[-_LIVE_BYTES:]


class Lander:
    def __init__(
        self,
        repository: Repository,
        database: Database,
        runner: Runner,
        recorder: Recorder,
        metrics: Metrics,
        parallel: int,
        on_end: Callable[[Request], None],
    ) -> None:
        self._repository, self._database, self._requests = repository, database, Requests(database)
        self._runner, self._recorder, self._metrics, self._on_end = runner, recorder, metrics, on_end
        self._threads = ThreadPoolExecutor(parallel, "landing")
        self._draining, self._aborted = threading.Event(), threading.Event()
        self.progress: dict[str, Progress] = {}

    def submit(self, request_id: str) -> None:
        progress = self.progress[request_id] = Progress()
        try:
            self._threads.submit(self._land, request_id, progress)
        except RuntimeError:
            progress.stage = "waiting for the server to start again"

    def drain(self) -> None:
        """Wait for the landings under way. Those still queued stay approved, for the next start."""
        self._draining.set()
        self._runner.wind_down()
        self._threads.shutdown(cancel_futures=True)

    def abort(self) -> None:
        """Interrupt running launchers, which then run again at the next start."""
        self._aborted.set()
        self._runner.close()

    def _land(self, request_id: str, progress: Progress) -> None:
        patiently = partial(self._patiently, request_id, progress)
        try:
            if approved := patiently(partial(self._begin, request_id)):
                try:
                    run = self._run(approved, progress)
                    patiently(partial(self._record, approved, run, progress))
                except (SandboxFault, CannotLand) as error:
                    if not self._draining.is_set():
                        patiently(
                            partial(self._end, approved.request, "error", error.reason, error.how_to_fix)
                        )
        except Exception:
            log.exception("landing_postponed", extra={"facts": {"request_id": request_id}})
            progress.stage = "waiting for the server to start again"
        else:
            del self.progress[request_id]

    def _begin(self, request_id: str) -> ApprovedChange | None:
        if self._recorder.is_journalled(request_id):
            self._recorder.finish_unfinished()
        request = self._requests.get(request_id)
        if request.state != "landing" or self._ended_stale(request):
            return None
        if request.decision is None or not request.decision.approved:
            raise RuntimeError("A request is landing without an approval.")
        approval, payload = request.decision, self._requests.payload(request_id)
        with self._database.transaction() as transaction:
            request, _ = self._requests.move(
                transaction, request, "launched", GATE, attempts=request.attempts + 1
            )
        return ApprovedChange(request, approval, payload)

    def _run(self, approved: ApprovedChange, progress: Progress) -> Run:
        change, payload = approved.request.change, approved.payload
        job = Job(change.base_tree, payload.diff, payload.paths, change.tree, change.command)
        progress.stage = "running the launcher"
        with self._metrics.stage("sandbox"), self._metrics.sandbox_faults.count_exceptions():
            try:
                return self._runner.run(job, progress.add_output).run
            except SandboxFault:
                raise
            except (GateError, OSError) as error:
                raise SandboxFault(f"No sandbox could be had: {error}", "Run `uni-gate doctor`.") from error

    def _record(self, approved: ApprovedChange, run: Run, progress: Progress) -> None:
        progress.stage = "writing the receipt"
        request = self._requests.get(approved.request.id)
        if request.state == "landing" and (
            self._recorder.is_journalled(request.id) or not self._ended_stale(request)
        ):
            with self._metrics.stage("record"):
                self._recorder.record(approved, run)

    def _ended_stale(self, request: Request) -> bool:
        reason = why_stale(self._repository, request.change)
        if reason:
            self._end(request, "stale", reason, None)
        return reason is not None

    def _end(self, request: Request, state: State, reason: str, how_to_fix: str | None) -> None:
        with self._database.transaction() as transaction:
            request, _ = self._requests.move(
                transaction, request, state, GATE, state=state, reason=reason, how_to_fix=how_to_fix
            )
        self._on_end(request)

    def _patiently(self, request_id: str, progress: Progress, step: Callable[[], T]) -> T:
        """Outlast a full disk or a held lock, saying why meanwhile. A launcher never runs in here."""

        def report(attempt: RetryCallState) -> None:
            error = attempt.outcome.exception() if attempt.outcome else None
            advice = (
                error.how_to_fix
                if isinstance(error, GateError)
                else "Check the disks' space and permissions."
            )
            if progress.trouble != (trouble := f"{str(error).rstrip('.')}. {advice}"):
                progress.trouble = trouble
                log.warning("landing_held_up", extra={"facts": {"request_id": request_id, "reason": trouble}})

        result = Retrying(
            retry=retry_if_exception(
                lambda e: isinstance(e, GateError | OSError) and not isinstance(e, CannotLand)
            ),
            wait=wait_exponential(0.1, max=2),
            stop=stop_when_event_set(self._draining),
            before_sleep=report,
            reraise=True,
        )(step)
        progress.trouble = None
        return result
