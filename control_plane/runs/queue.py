"""Who runs next. A run that is known or under way is shared, so that one tree gets one verdict."""

import itertools
import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import IntEnum

from control_plane.clock import now
from control_plane.errors import GateError, SandboxFault
from control_plane.runs.archive import RunArchive
from control_plane.runs.runner import Runner, SetAside
from control_plane.sandboxes.interface import Job, OnOutput, Stop, Stream
from control_plane.state.runs import KnownRun
from control_plane.text import canonical_json, sha256

log = logging.getLogger(__name__)


class Priority(IntEnum):
    """Landings and merges have `parallel` sandboxes each, so neither waits for any other kind of run.

    Those after a rehearsal take only what is idle, and are stopped and queued again when it is needed.
    """

    LANDING = 0
    MERGE = 1
    BASE = 2  # A rehearsal that has had its turn, and lacks only a run on its base.
    REHEARSAL = 3
    COMPARISON = 4
    LOOKAHEAD = 5
    UNDOING = 6

    @property
    def gives_way(self) -> bool:
        return self > Priority.REHEARSAL


@dataclass(frozen=True)
class Ask:
    tree: str
    command: Sequence[str]
    make_job: Callable[[], Job]
    priority: Priority
    agent: str | None = None  # Who waits their turn for it, and whose allowance keeps its output.
    paths: Sequence[str] = ()  # The run must have reported the bytes of these.
    may_be_rough: bool = False  # A failure will only guide a search, and so need not be confirmed.
    will_do: Callable[[KnownRun], bool] = lambda _: True
    on_start: Callable[[], object] = lambda: None
    on_output: OnOutput = lambda *_: None
    on_set_aside: Callable[[SetAside], object] = lambda _: None


@dataclass(eq=False)
class Ticket:
    ask: Ask
    outcome: Future[KnownRun] = field(default_factory=Future)


@dataclass(eq=False)
class _Work:
    key: str
    tickets: list[Ticket]
    first: Ask
    stop: Stop = field(default_factory=Stop)
    is_running: bool = False

    @property
    def priority(self) -> Priority:
        return min((ticket.ask.priority for ticket in self.tickets), default=Priority.REHEARSAL)


class RunQueue:
    """Safe to share between threads."""

    def __init__(self, runner: Runner, archive: RunArchive, parallel: int) -> None:
        self.runner, self.archive, self.parallel = runner, archive, parallel
        self._lock, self._work, self._closed = threading.Lock(), list[_Work](), False
        self._turns, self._last_turn = itertools.count(1), dict[str | None, int]()
        # Twice over, since a run that was stopped takes a moment to end.
        self._threads = ThreadPoolExecutor(2 * parallel * len(Priority), "run")

    def known(self, tree: str, command: Sequence[str], settings: str) -> KnownRun | None:
        return self.archive.table.latest(_key(tree, command, settings))

    def all_known(self, tree: str, command: Sequence[str]) -> list[KnownRun]:
        return self.archive.table.all_of(_key(tree, command, self.runner.settings()))

    def ask(self, ask: Ask) -> Ticket:
        ticket, key = Ticket(ask), _key(ask.tree, ask.command, self.runner.settings())
        with self._lock:
            if work := next(
                (work for work in self._work if work.key == key and _serves(work.first, ask)), None
            ):
                work.tickets.append(ticket)
            elif (known := self.archive.table.latest(key)) and self._will_do(ask, known):
                ticket.outcome.set_result(known)
            elif self._closed:
                ticket.outcome.set_exception(_stopping())
            else:
                self._work.append(_Work(key, [ticket], ask))
            self._start_what_fits()
        return ticket

    def is_running(self, ticket: Ticket) -> bool:
        return any(work.is_running and ticket in work.tickets for work in list(self._work))

    def cancel(self, ticket: Ticket) -> None:
        """The run stops, unless someone else wants it too."""
        with self._lock:
            work = next((work for work in self._work if ticket in work.tickets), None)
            if work is None:
                return
            work.tickets.remove(ticket)
            if unwanted := not work.tickets:
                self._work.remove(work)
                self._start_what_fits()
        ticket.outcome.cancel()
        if unwanted:
            work.stop.set()

    def wind_down(self) -> None:
        """Start nothing more. Running landings go on, and all else is stopped."""
        with self._lock:
            self._closed = True
            dropped = [
                work for work in self._work if not (work.is_running and work.priority is Priority.LANDING)
            ]
            self._work = [work for work in self._work if work not in dropped]
        self.runner.wind_down()
        for work in dropped:
            work.stop.set()
            for ticket in work.tickets:
                ticket.outcome.set_exception(_stopping())

    def close(self) -> None:
        self.wind_down()
        self._threads.shutdown()

    def _will_do(self, ask: Ask, known: KnownRun) -> bool:
        if known.is_rough and not ask.may_be_rough:
            return False
        return ask.will_do(known) and (not ask.paths or self.archive.paths(known) >= set(ask.paths))

    def _start_what_fits(self) -> None:
        while not self._closed and (work := self._next()):
            work.is_running, self._last_turn[work.first.agent] = True, next(self._turns)
            self._threads.submit(self._run, work)
        running = sorted((work for work in self._work if work.is_running), key=lambda work: work.priority)
        for work in running[self.parallel :]:
            if work.priority.gives_way:
                self._work[self._work.index(work)] = _Work(work.key, work.tickets, work.first)
                self._threads.submit(work.stop.set)  # It may have to wait for an engine.

    def _next(self) -> _Work | None:
        running = [work for work in self._work if work.is_running]
        by_priority, by_agent = Counter(w.priority for w in running), Counter(w.first.agent for w in running)
        giving_way = sum(work.priority.gives_way for work in running)

        def fits(work: _Work) -> bool:
            if work.is_running:
                return False
            if work.priority.gives_way:  # One core stays free for an approval, if there are two.
                return len(running) < max(1, self.parallel - 1)
            is_rehearsal = work.priority is Priority.REHEARSAL
            return (len(running) - giving_way if is_rehearsal else by_priority[work.priority]) < self.parallel

        def turn(work: _Work) -> tuple[int, ...]:
            agent = work.first.agent
            return work.priority, by_agent[agent], self._last_turn.get(agent, 0)

        return min(filter(fits, self._work), key=turn, default=None)

    def _run(self, work: _Work) -> None:
        def on_output(stream: Stream, data: bytes) -> None:
            for ticket in list(work.tickets):
                ticket.ask.on_output(stream, data)

        def on_set_aside(earlier: SetAside) -> None:
            for ticket in list(work.tickets):
                ticket.ask.on_set_aside(earlier)

        outcome: KnownRun | Exception
        try:
            for ticket in list(work.tickets):
                ticket.ask.on_start()
            job, started_at = replace(work.first.make_job(), is_unhurried=work.priority.gives_way), now()
            last, rough = self.archive.table.latest(work.key), work.first.may_be_rough
            plain = not rough and last is not None and last.is_rough
            result = self.runner.run(job, on_output, on_set_aside, work.stop, plain=plain, may_be_rough=rough)
            outcome = self.archive.keep(work.key, job, result, started_at, work.first.agent)
        except Exception as error:
            if not isinstance(error, GateError):
                log.exception("run_failed")
            outcome = error
        with self._lock:
            if work not in self._work:
                return
            self._work.remove(work)
            self._start_what_fits()
        for ticket in work.tickets:
            if isinstance(outcome, Exception):
                ticket.outcome.set_exception(outcome)
            else:
                ticket.outcome.set_result(outcome)


def _serves(started: Ask, ask: Ask) -> bool:
    return set(started.paths) >= set(ask.paths) and (ask.may_be_rough or not started.may_be_rough)


def _key(tree: str, command: Sequence[str], settings: str) -> str:
    return sha256(canonical_json([tree, command, settings]).encode())


def _stopping() -> SandboxFault:
    return SandboxFault("The server is stopping.", "Start it again.")
