"""The door to sandboxes. Every launcher runs through it."""

import secrets
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from control_plane.config.load import Config
from control_plane.errors import SandboxFault
from control_plane.git.repository import Repository
from control_plane.record.report import report_facts
from control_plane.record.verdict import Judgement, judge, lowered
from control_plane.sandboxes.choice import open_sandboxes
from control_plane.sandboxes.interface import CutShort, Job, OnOutput, Run, Sandboxes, Stop

_TOLD_TO_END = {128 + each for each in (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)}
# A signal to a whole process tree may reach the server last. It gets this long to hear of its own.
_NOTICE_AFTER_A_KILL_SECONDS = 2.0
_NOTICE_AFTER_A_FAILURE_SECONDS = 0.2


def judge_run(run: Run, *, owes_report: bool) -> Judgement:
    judgement = judge(run.exit_code, run.limit_passed, run.not_started, run.stdout)
    return lowered(judgement, report_facts(run.report, owes_report))


class SetAside(NamedTuple):
    """A run whose end may have been the machine's doing, and so decides nothing."""

    run: Run
    cause: Literal["killed", "overlay"]


@dataclass(frozen=True)
class Result:
    run: Run  # The one that decides.
    earlier: tuple[SetAside, ...] = ()

    @property
    def judgement(self) -> Judgement:
        """If no report is owed."""
        return judge_run(self.run, owes_report=False)

    @property
    def is_rough(self) -> bool:
        return self.run.on_overlay and self.run.exit_code is not None and self.judgement.verdict != "PASS"


class Runner:
    """Safe to share between threads."""

    def __init__(self, config: Config, sandboxes: Sandboxes, *, serving: bool = False) -> None:
        self._config, self._sandboxes, self._serving = config, sandboxes, serving
        self._stopping = threading.Event()

    def prepare(self, base_tree: str) -> None:
        """Hint that a job on this base may come. Returns at once and never raises."""
        self._sandboxes.prepare(base_tree)

    def check(self, base_tree: str, paths: Sequence[str]) -> None:
        """Raise the SandboxFault that the configured folders would cause in a job on these paths."""
        self._sandboxes.check(base_tree, paths)

    def run(
        self,
        job: Job,
        on_output: OnOutput | None = None,
        on_set_aside: Callable[[SetAside], None] = lambda _: None,
        stop: Stop | None = None,
        *,
        plain: bool = False,
        may_be_rough: bool = False,
    ) -> Result:
        """Raises SandboxFault when there is no true result. `on_set_aside` is told before each new run."""
        earlier: list[SetAside] = []
        while True:
            causes = [each.cause for each in earlier]
            repeated = causes[-1:] == ["killed"]
            run, killed = self._attempt(
                job, on_output, stop or Stop(), plain=plain or "overlay" in causes, repeated=repeated
            )
            result = Result(run, tuple(earlier))
            if killed:
                self._give_way_to_a_stop(_NOTICE_AFTER_A_KILL_SECONDS)
            elif run.exit_code is None or result.judgement.verdict == "PASS":
                return result
            if killed and not repeated:
                earlier.append(SetAside(run, "killed"))
            elif run.on_overlay and not may_be_rough:
                self._give_way_to_a_stop(0)
                earlier.append(SetAside(run, "overlay"))
            else:
                # A launcher whose child got the signal fails with a status of its own choosing.
                self._give_way_to_a_stop(_NOTICE_AFTER_A_FAILURE_SECONDS)
                return result
            on_set_aside(earlier[-1])

    def settings(self) -> str:
        """All that a run depends on, besides its tree and its command."""
        launcher = self._config.launcher.model_dump_json()
        return f"{self._config.sandbox.kind} {self._sandboxes.identity()} {launcher}"

    def wind_down(self) -> None:
        """The server is stopping, so a run that does not pass ends in a SandboxFault and is not repeated."""
        self._stopping.set()

    def close(self) -> None:
        """Stop every sandbox, running ones too, whose `run` then raises SandboxFault."""
        self.wind_down()
        self._sandboxes.close()

    def _attempt(
        self, job: Job, on_output: OnOutput | None, stop: Stop, *, plain: bool, repeated: bool
    ) -> tuple[Run, bool]:
        """The run, and whether something other than our limits may have killed it."""
        try:
            run = self._sandboxes.run(job, on_output, plain=plain, stop=stop)
        except SandboxFault as fault:
            stop.raise_if_set()
            if isinstance(fault, CutShort) and not repeated:
                return fault.run, True
            self._give_way_to_a_stop(_NOTICE_AFTER_A_KILL_SECONDS)
            raise
        if run.tree != job.tree:
            raise SandboxFault(
                f"The sandbox derived the tree {run.tree}, not the approved {job.tree}.",
                "Run `uni-gate doctor` to check the sandbox.",
            )
        return run, run.exit_code in _TOLD_TO_END and not run.limit_passed

    def _give_way_to_a_stop(self, seconds: float) -> None:
        if self._stopping.wait(seconds if self._serving else 0):
            raise SandboxFault(
                "The server is stopping, and that may be what ended the launcher.", "Start it again."
            )


@contextmanager
def open_runner(
    config: Config,
    repository: Repository,
    state: Path,
    *,
    owner: str | None = None,
    cache: Path | None = None,
) -> Iterator[Runner]:
    """A server gives its `owner` name and its `cache`, and gets snapshots and spares."""
    owner = owner or secrets.token_hex(8)
    sandboxes = open_sandboxes(config, repository, owner=owner, cache=cache, hidden=[state])
    with closing(Runner(config, sandboxes, serving=cache is not None)) as runner:
        yield runner
