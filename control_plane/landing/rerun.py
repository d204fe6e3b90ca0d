"""Running a launcher outside any landing: for `adopt`, `doctor` and `verify --replay`."""

import secrets
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from control_plane.config.load import Config
from control_plane.errors import SandboxFault
from control_plane.git.repository import Repository
from control_plane.git.store import ObjectStore
from control_plane.landing.command import command_for
from control_plane.sandboxes.choice import open_sandboxes
from control_plane.sandboxes.interface import Job, OnOutput, Run


@dataclass(frozen=True)
class Rerun:
    repository: Repository
    config: Config
    state: Path
    on_output: OnOutput | None = None

    def launcher(self, store: ObjectStore, base_tree: str, tree: str, path: str) -> Run:
        """Run a launcher on `tree`, which `store` holds. The repository itself must hold `base_tree`."""
        return self.command(store, base_tree, tree, command_for(store, tree, path, self.config.launcher))

    def command(self, store: ObjectStore, base_tree: str, tree: str, command: Sequence[str]) -> Run:
        diff = store.git.run("diff-tree", "-p", "--binary", "--no-renames", base_tree, tree)
        job = Job(base_tree, diff, store.changed_paths(base_tree, tree), tree, command)
        sandboxes = open_sandboxes(
            self.config, self.repository, owner=secrets.token_hex(8), cache=None, hidden=[self.state]
        )
        with closing(sandboxes):
            run = sandboxes.run(job, self.on_output)
        if run.tree != tree:
            raise SandboxFault(
                f"The sandbox derived the tree {run.tree}, not {tree}.", "Run `uni-gate doctor`."
            )
        return run
