"""A run's verdict once it is known whether the launcher owed a report. That may take a run on the base."""

from concurrent.futures import Future
from typing import NamedTuple

from control_plane.record.report import report_facts
from control_plane.record.verdict import Judgement, lowered
from control_plane.runs.jobs import job_on
from control_plane.runs.queue import Ask, Priority, RunQueue
from control_plane.state.runs import KnownRun, RunTable


class Duty(NamedTuple):
    """What decides whether a report is owed."""

    is_named: bool  # The launcher's own text names the variable.
    base_tree: str
    always_asks_base: bool = False  # Otherwise the base is run only for a launcher that has ever reported.


def settled(table: RunTable, run: KnownRun, duty: Duty) -> KnownRun | None:
    """None if only a run on the base can tell."""
    if duty.is_named:
        return _owing(run)
    on_base = table.gave_report(duty.base_tree, run.command)
    if on_base is None and run.verdict == "PASS" and not run.gave_report:
        return None if duty.always_asks_base or table.ever_gave_report(run.command) else run
    return _owing(run) if on_base else run


def _owing(run: KnownRun) -> KnownRun:
    judgement = Judgement(run.verdict, run.why)
    if not run.gave_report:
        judgement = lowered(judgement, report_facts(None, owed=True))
    return run.model_copy(update={"owes_report": True, **judgement._asdict()})


class JudgedTicket:
    """For a run that gives a verdict. Its outcome is `settled`."""

    def __init__(self, runs: RunQueue, ask: Ask, duty: Duty) -> None:
        self.outcome = Future[KnownRun]()
        self._runs, self._ask, self._duty, self._is_wanted = runs, ask, duty, True
        self._run: KnownRun | None = None
        self._ticket = runs.ask(ask)
        self._ticket.outcome.add_done_callback(self._hear)

    def is_running(self) -> bool:
        return self._run is not None or self._runs.is_running(self._ticket)

    def cancel(self) -> None:
        self._is_wanted = False
        self._runs.cancel(self._ticket)

    def _hear(self, done: Future[KnownRun]) -> None:
        if done.cancelled() or not self._is_wanted:
            self.outcome.cancel()
            return
        try:
            heard = done.result()
            self._run = self._run or heard
            if run := settled(self._runs.archive.table, self._run, self._duty):
                self.outcome.set_result(run)
            else:
                self._ask_base()
        except Exception as error:
            self.outcome.set_exception(error)

    def _ask_base(self) -> None:
        ask, tree = self._ask, self._duty.base_tree
        self._ticket = self._runs.ask(
            Ask(
                tree,
                ask.command,
                lambda: job_on(tree, ask.command),
                min(ask.priority, Priority.BASE),
                ask.agent,
            )
        )
        self._ticket.outcome.add_done_callback(self._hear)
