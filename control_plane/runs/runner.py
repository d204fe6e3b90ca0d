"""The door to sandboxes. Landings, `adopt`, `doctor` and replays all run their launchers through it."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from control_plane.config.load import Config
from control_plane.errors import SandboxFault
from control_plane.git.repository import Repository
from control_plane.git.store import ObjectStore
from control_plane.record.verdict import Judgement, judge
from control_plane.runs.command import command_for
from control_plane.sandboxes.choice import open_sandboxes
from control_plane.sandboxes.interface import Job, OnOutput, Run, Sandboxes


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
        return judge(self.run.exit_code, self.run.limit_passed, self.run.not_started, self.run.stdout)


class Runner:
    """Safe to share between threads."""

    def __init__(self, config: Config, sandboxes: Sandboxes) -> None:
        self._config, self._sandboxes = config, sandboxes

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
    ) -> Result:
        """Raises SandboxFault when there is no true result. `on_set_aside` is told before each new run."""
        run = self._sandboxes.run(job, on_output)
        if run.tree != job.tree:
            raise SandboxFault(
                f"The sandbox derived the tree {run.tree}, not the approved {job.tree}.",
                "Run `uni-gate doctor` to check the sandbox.",
            )
        return Result(run)

    def run_launcher(
        self, store: ObjectStore, base_tree: str, tree: str, path: str, on_output: OnOutput | None = None
    ) -> Result:
        """Run a launcher on `tree`, which `store` holds. The repository itself must hold `base_tree`."""
        command = command_for(store, tree, path, self._config.launcher)
        diff = store.patch_between(base_tree, tree)
        return self.run(Job(base_tree, diff, store.changed_paths(base_tree, tree), tree, command), on_output)

    def wind_down(self) -> None:
        """The server is stopping, so a run that was cut short ends in a SandboxFault and is not repeated."""

    def close(self) -> None:
        """Stop every sandbox, running ones too, whose `run` then raises SandboxFault."""
        self._sandboxes.close()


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
    with closing(Runner(config, sandboxes)) as runner:
        yield runner
