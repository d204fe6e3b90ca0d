"""Taking approved requests through a sandbox. The server owns this work, not the call that asked for it."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_when_event_set, wait_exponential

from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.errors import GateError, SandboxFault, describe, explain
from control_plane.gate.events import Decided, Event
from control_plane.gate.live_output import LiveOutput
from control_plane.gate.metrics import Metrics
from control_plane.gate.proofs import Proofs
from control_plane.gate.readiness import Readiness
from control_plane.gate.recovery import Recovery
from control_plane.gate.register import Details, Register
from control_plane.git.repository import Repository
from control_plane.landing.job import ask_for, duty_of
from control_plane.landing.seal import seal
from control_plane.landing.tree import tree_objects
from control_plane.record.attestation import Landing
from control_plane.recording.recorder import Recorder
from control_plane.runs.archive import Attempt
from control_plane.runs.owed_reports import JudgedTicket
from control_plane.runs.queue import Priority, RunQueue
from control_plane.sandboxes.interface import Run
from control_plane.state.request import ApprovedChange, Request
from control_plane.state.requests import Conflict, Requests
from control_plane.text import sha256

_SPARE_THREADS = 14  # So that a landing whose run is known need not wait behind those that await theirs.
_AT_NEXT_START = "waiting for the server to start again"
log = logging.getLogger(__name__)


@dataclass
class Progress:
    stage: str = "waiting for a free sandbox"
    output: LiveOutput = field(default_factory=LiveOutput)
    trouble: str | None = None  # Why the landing is held up.
    run: Run | None = None  # Once the launcher has ended.
    awaits_its_run: bool = False


class _TagTaken(GateError):
    pass


@dataclass
class Lander:
    repository: Repository
    requests: Requests
    register: Register
    runs: RunQueue
    proofs: Proofs
    recorder: Recorder
    readiness: Readiness
    recovery: Recovery
    metrics: Metrics
    config: Config

    def __post_init__(self) -> None:
        self._threads = ThreadPoolExecutor(self.runs.parallel + _SPARE_THREADS, "landing")
        self._draining = threading.Event()
        self.progress: dict[str, Progress] = {}

    def hear(self, event: Event) -> None:
        if isinstance(event, Decided) and event.decision.approved:
            self.submit(event.request.id)

    def submit(self, request_id: str) -> None:
        progress = Progress()
        if self.progress.setdefault(request_id, progress) is not progress:
            return
        try:
            self._threads.submit(self._land, request_id, progress)
        except RuntimeError:
            progress.stage = _AT_NEXT_START

    def about_to_land(self) -> set[str]:
        """The requests that lack only their receipt."""
        landings = list(self.progress.items())
        return {request_id for request_id, each in landings if not (each.awaits_its_run or each.trouble)}

    def drain(self) -> None:
        """Wait for the landings under way. Those still queued stay approved, for the next start."""
        self._draining.set()
        self.runs.wind_down()
        self._threads.shutdown(cancel_futures=True)

    def abort(self) -> None:
        """Interrupt running launchers, which then run again at the next start."""
        self.runs.runner.close()

    def _land(self, request_id: str, progress: Progress) -> None:
        retrying = partial(self._retrying, request_id, progress)
        try:
            try:
                if approved := retrying(partial(self._begin, request_id), _may_pass):
                    attempts = self._run(approved.request, progress)
                    retrying(partial(self._record, approved, attempts, progress), _may_pass)
            except Exception as error:
                if self._draining.is_set():
                    raise
                if not isinstance(error, GateError):
                    log.exception("landing_failed", extra={"facts": {"request_id": request_id}})
                retrying(partial(self._give_up, request_id, error, progress), lambda _: True)
        except Exception as error:
            log.warning(
                "landing_postponed", extra={"facts": {"request_id": request_id, "reason": str(error)}}
            )
            progress.stage = _AT_NEXT_START
        else:
            del self.progress[request_id]

    def _still_to_land(self, request_id: str, progress: Progress) -> Request | None:
        """The request, unless it has ended, is on the record already, or ends here as stale."""
        self.recovery.require_sound_record()
        request = self.requests.get(request_id)
        if request.state != "landing" or self.recovery.land_if_recorded(request):
            return None
        if reason := self.readiness.why_stale(request.change):
            self.register.end(request, "stale", reason, details=_discarded(progress.run))
            return None
        return request

    def _begin(self, request_id: str) -> ApprovedChange | None:
        request = self._still_to_land(request_id, Progress())
        if request is None:
            return None
        if request.decision is None or not request.decision.approved:
            raise RuntimeError("A request is landing without an approval.")
        self._require_free_tag(request)
        return ApprovedChange(request, request.decision, self.requests.payload(request_id))

    def _run(self, request: Request, progress: Progress) -> list[Attempt]:
        def launch(details: Details | None = None) -> None:
            self._retrying(request.id, progress, partial(self.register.launch, request, details), _may_pass)
            progress.stage = "running the launcher"
            progress.output.clear()

        ask = replace(
            ask_for(request, self.requests, Priority.LANDING),
            will_do=lambda _: self.config.branch.shares_runs,
            on_start=launch,
            on_output=progress.output.add,
            on_set_aside=lambda earlier: launch({**_discarded(earlier.run), "cause": earlier.cause}),
        )
        with self.metrics.stage("sandbox"), self.metrics.sandbox_faults.count_exceptions():
            duty = duty_of(request.change, self.repository.store, self.config.branch)
            ticket = JudgedTicket(self.runs, ask, duty)
            if request.rehearsal and ticket.is_running():
                progress.stage = "running the launcher"
            progress.awaits_its_run = not ticket.outcome.done()
            attempts = list(self.runs.archive.attempts(ticket.outcome.result()))
        progress.stage, progress.run, progress.awaits_its_run = "writing the receipt", attempts[-1].run, False
        return attempts

    def _record(self, approved: ApprovedChange, attempts: list[Attempt], progress: Progress) -> None:
        request = self._still_to_land(approved.request.id, progress)
        if request is None:
            return
        with self.metrics.stage("record"):
            objects = tree_objects(self.repository.store, request.change, approved.payload)
            with self.recorder.turn() as previous:
                self._require_free_tag(request)
                sealed = seal(
                    replace(approved, request=request),
                    attempts,
                    self.proofs.content(request.id),
                    algorithm=self.repository.algorithm,
                    key=self.recorder.key,
                    previous_evidence=previous,
                    ledger=self.recorder.known.ledger() if request.change.gate else None,
                    when=now(),
                )
                self.recorder.append(sealed, objects)
            landing = sealed.entry.facts
            assert isinstance(landing, Landing)
            self.recovery.land(request, landing, attempts[-1].run.stdout, attempts[-1].run.stderr)

    def _require_free_tag(self, request: Request) -> None:
        if reason := self.readiness.why_tag_is_taken(request.change):
            raise _TagTaken(reason, "A tag is never moved.")

    def _give_up(self, request_id: str, error: Exception, progress: Progress) -> None:
        """What the journal holds must still land. Anything else ends in an error."""
        request = self.requests.get(request_id)
        if request.state == "landing" and not self.recovery.land_if_recorded(request):
            with suppress(Conflict):
                self.register.end(request, "error", *explain(error), details=_discarded(progress.run))

    def _retrying[T](
        self,
        request_id: str,
        progress: Progress,
        step: Callable[[], T],
        outlasts: Callable[[BaseException], bool],
    ) -> T:
        """Outlast a full disk or a held lock, saying why meanwhile. A launcher never runs in here."""

        def report(attempt: RetryCallState) -> None:
            error = attempt.outcome.exception() if attempt.outcome else None
            if error and progress.trouble != (trouble := describe(error)):
                progress.trouble = trouble
                log.warning("landing_held_up", extra={"facts": {"request_id": request_id, "reason": trouble}})

        result = Retrying(
            retry=retry_if_exception(outlasts),
            wait=wait_exponential(0.1, max=2),
            stop=stop_when_event_set(self._draining),
            before_sleep=report,
            reraise=True,
        )(step)
        progress.trouble = None
        return result


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, GateError | OSError) and not isinstance(error, SandboxFault | _TagTaken)


def _discarded(run: Run | None) -> Details:
    """A run that decides nothing still happened."""
    if run is None:
        return {}
    hashes = {"stdout_sha256": sha256(run.stdout), "stderr_sha256": sha256(run.stderr)}
    return {"exit_code": run.exit_code, "limit_passed": run.limit_passed, **hashes}
