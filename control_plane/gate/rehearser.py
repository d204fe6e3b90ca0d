"""Running a pending request's launcher before anyone decides. Nothing of it reaches the repository."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from control_plane.config.load import Config
from control_plane.errors import Forbidden, describe
from control_plane.gate.events import Event, Filed
from control_plane.gate.live_output import LiveOutput
from control_plane.gate.register import Register
from control_plane.gate.views import first_few
from control_plane.git.store import ObjectStore
from control_plane.landing.job import ask_for, duty_of
from control_plane.runs.owed_reports import JudgedTicket
from control_plane.runs.queue import Priority, RunQueue
from control_plane.state.request import OPEN_STATES, Rehearsal, Request
from control_plane.state.requests import Conflict, Requests
from control_plane.state.runs import KnownRun
from control_plane.state.tokens import Caller

log = logging.getLogger(__name__)


@dataclass
class Rehearser:
    config: Config
    store: ObjectStore
    requests: Requests
    register: Register
    runs: RunQueue

    def __post_init__(self) -> None:
        self._tickets: dict[str, JudgedTicket] = {}
        self._live: dict[str, LiveOutput] = {}
        self._stopping = threading.Event()
        # One thread starts, stops and notes every rehearsal, which keeps them in the order of their events.
        self._thread = ThreadPoolExecutor(1, "rehearsal")

    def hear(self, event: Event) -> None:
        if isinstance(event, Filed) or event.request.state not in OPEN_STATES:
            self.follow(event.request.id)

    def follow(self, request_id: str) -> None:
        """Start the request's rehearsal if it awaits one, and stop it if the request has ended."""
        if self.config.branch.rehearse:
            with suppress(RuntimeError):  # The server is stopping, and the next one will see to it.
                self._thread.submit(self._follow, request_id).add_done_callback(_log_failure)

    def rerun(self, operator: Caller, request: Request) -> Event:
        if operator.role != "operator":
            raise Forbidden("Only an operator can have a launcher run again.", "Ask an operator.")
        if not self.config.branch.rehearse:
            raise Conflict("Nothing runs before its approval here.", "Set `branch.rehearse` in the config.")
        if request.state != "pending":
            raise Conflict(
                f"The request is already {request.state}.", "`uni-gate merge` tests a landing again."
            )
        event = self.register.rehearse(request, Rehearsal(asked_by=operator.name), operator.name)
        self.follow(request.id)
        return event

    def is_running(self, request_id: str) -> bool:
        ticket = self._tickets.get(request_id)
        return ticket is not None and (ticket.outcome.done() or ticket.is_running())

    def live_output(self, request_id: str) -> dict[str, bytes]:
        live = self._live.get(request_id)
        return live.streams if live else {}

    def stop(self) -> None:
        self._stopping.set()
        self._thread.shutdown(cancel_futures=True)

    def _follow(self, request_id: str) -> None:
        request = self.requests.get(request_id)
        if request.state not in OPEN_STATES and (ticket := self._tickets.pop(request_id, None)):
            ticket.cancel()
            self._live.pop(request_id, None)
        rehearsal = request.rehearsal or Rehearsal()
        if request.state != "pending" or rehearsal.is_done or request_id in self._tickets:
            return
        ask = ask_for(request, self.requests, Priority.REHEARSAL)
        ask = replace(ask, agent=request.proposer, will_do=lambda _: rehearsal.asked_by is None)
        live = self._live[request_id] = LiveOutput()
        ask = replace(ask, on_output=live.add, on_set_aside=lambda _: live.clear())
        duty = duty_of(request.change, self.store, self.config.branch)
        ticket = self._tickets[request_id] = JudgedTicket(self.runs, ask, duty)

        def when_done(outcome: Future[KnownRun]) -> None:
            if not outcome.cancelled():
                with suppress(RuntimeError):
                    self._thread.submit(self._note, request_id, rehearsal, outcome).add_done_callback(
                        _log_failure
                    )

        ticket.outcome.add_done_callback(when_done)

    def _note(self, request_id: str, rehearsal: Rehearsal, outcome: Future[KnownRun]) -> None:
        if self._stopping.is_set():
            return
        if error := outcome.exception():
            found: dict[str, object] = {"fault": describe(error)}
        else:
            run = outcome.result()
            found = {"run": run.number, "verdict": run.verdict, "why": run.why, "tests": run.tests}
            if run.tests and run.tests["failed"] and (listing := self.runs.archive.listing(run.number)):
                found["failed_tests"] = first_few(list(listing.failed))
        try:
            self.register.rehearse(self.requests.get(request_id), rehearsal.model_copy(update=found))
        finally:
            self._tickets.pop(request_id, None)
            self._live.pop(request_id, None)


def _log_failure(done: Future[None]) -> None:
    if not done.cancelled() and (error := done.exception()):
        log.error("rehearsal_failed", exc_info=error)
