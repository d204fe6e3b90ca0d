"""The runs of one branch's prefixes: which are wanted, and what they showed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from control_plane.errors import GateError, describe
from control_plane.git.door import GitFault
from control_plane.merging.planner import Status
from control_plane.merging.seal import Tested
from control_plane.merging.stack import Stack
from control_plane.runs.owed_reports import JudgedTicket, settled
from control_plane.runs.queue import Ask, Priority, RunQueue
from control_plane.state.runs import KnownRun
from control_plane.text import quote_path, sentence

_TRIES = 3


class Failure(NamedTuple):
    reason: str
    run: KnownRun | None = None


@dataclass
class _Trial:
    """Of one tree."""

    # By launcher. None stands for one that was looked for in vain.
    results: dict[str, KnownRun | None] = field(default_factory=dict)
    tickets: dict[str, JudgedTicket] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


class Trials:
    """For one thread."""

    def __init__(self, runs: RunQueue, on_news: Callable[[], None]) -> None:
        self._runs, self._on_news, self._settings = runs, on_news, ""
        self._by_tree: dict[str, _Trial] = {}

    def statuses(self, stack: Stack) -> list[Status]:
        trees, settings = {layer.tree for layer in stack.layers}, self._runs.runner.settings()
        for tree in [tree for tree in self._by_tree if tree not in trees or settings != self._settings]:
            self._stop(self._by_tree.pop(tree))
        self._settings = settings
        return [self._status(stack, prefix) for prefix in range(1, len(stack.layers) + 1)]

    def trouble(self) -> str | None:
        return next((trial.faults[-1] for trial in self._by_tree.values() if trial.faults), None)

    def failure(self, stack: Stack, prefix: int) -> Failure | None:
        """Any launcher counts that was seen to fail on the tree, even that of a change merged since."""
        trial = self._trial(stack, prefix)
        for launcher in stack.launchers(prefix):
            if launcher not in trial.results:
                try:
                    command = stack.command(prefix, launcher)
                except GitFault:
                    raise
                except GateError as error:
                    return Failure(
                        f"{quote_path(launcher)} cannot be run on the merged tree: {error.reason}."
                    )
                known = self._runs.known(stack.layers[prefix - 1].tree, command, self._settings)
                table = self._runs.archive.table
                trial.results[launcher] = known and settled(table, known, stack.duty(prefix, launcher))
        for launcher, run in trial.results.items():
            if run and run.is_rough and prefix == 1:
                continue  # It may guide the search, but rejects no change.
            if run and run.verdict != "PASS" and stack.counts_against(prefix, run.started_at):
                return Failure(
                    f"On the merged tree, {quote_path(launcher)} gave {run.verdict}: {sentence(run.why)}", run
                )
        return Failure(f"It could not be tested. {trial.faults[-1]}") if len(trial.faults) >= _TRIES else None

    def keep_testing(self, stack: Stack, prefixes: Sequence[int]) -> None:
        wanted = {stack.layers[prefix - 1].tree for prefix in prefixes}
        for tree in self._by_tree.keys() - wanted:
            self._stop(self._by_tree[tree])
        for prefix in prefixes:
            trial = self._trial(stack, prefix)
            for launcher in self._owed(stack, prefix):
                if launcher not in trial.tickets:
                    trial.tickets[launcher] = self._ask(stack, prefix, launcher)

    def tested(self, stack: Stack, prefix: int) -> Tested:
        results, archive = self._trial(stack, prefix).results, self._runs.archive
        passes = {launcher: run for launcher in stack.launchers(prefix) if (run := results[launcher])}
        return Tested(
            stack, prefix, {launcher: list(archive.attempts(run)) for launcher, run in passes.items()}
        )

    def forget(self, tree: str | None = None) -> None:
        for each in [tree] if tree else list(self._by_tree):
            self._stop(self._by_tree.pop(each))

    def _trial(self, stack: Stack, prefix: int) -> _Trial:
        return self._by_tree.setdefault(stack.layers[prefix - 1].tree, _Trial())

    def _owed(self, stack: Stack, prefix: int) -> list[str]:
        results = self._trial(stack, prefix).results
        return [
            each
            for each in stack.launchers(prefix)
            if not ((run := results.get(each)) and run.verdict == "PASS")
        ]

    def _status(self, stack: Stack, prefix: int) -> Status:
        trial = self._trial(stack, prefix)
        for launcher in [each for each, ticket in trial.tickets.items() if ticket.outcome.done()]:
            outcome = trial.tickets.pop(launcher).outcome
            if error := outcome.exception():
                trial.faults.append(describe(error))
            else:
                trial.results[launcher] = outcome.result()
        if self.failure(stack, prefix):
            return "failed"
        return "passed" if not self._owed(stack, prefix) else "running" if trial.tickets else "untested"

    def _ask(self, stack: Stack, prefix: int, launcher: str) -> JudgedTicket:
        duty = stack.duty(prefix, launcher)

        def will_do(run: KnownRun) -> bool:
            run = settled(self._runs.archive.table, run, duty) or run
            return run.verdict == "PASS" or stack.counts_against(prefix, run.started_at)

        command, tree = stack.command(prefix, launcher), stack.layers[prefix - 1].tree
        make_job = partial(stack.job, prefix, command)
        ask = Ask(tree, command, make_job, Priority.MERGE, may_be_rough=prefix > 1, will_do=will_do)
        ticket = JudgedTicket(self._runs, ask, duty)
        ticket.outcome.add_done_callback(lambda _: self._on_news())
        return ticket

    def _stop(self, trial: _Trial) -> None:
        while trial.tickets:
            trial.tickets.popitem()[1].cancel()
