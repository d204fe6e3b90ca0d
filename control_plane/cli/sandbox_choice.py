"""Picking a sandbox for a command, and making it usable."""

import tempfile
from pathlib import Path

from control_plane.cli.terminal import note
from control_plane.config.load import Config
from control_plane.config.sandbox import LauncherConfig, SandboxKind
from control_plane.errors import GateError
from control_plane.git.door import Git
from control_plane.git.repository import open_repository
from control_plane.runs.jobs import job_on
from control_plane.runs.runner import open_runner
from control_plane.sandboxes.choice import pick_sandbox, set_up
from control_plane.sandboxes.interface import WHAT_IT_NEEDS
from control_plane.sandboxes.platform import require_linux
from control_plane.text import decode, one_line

_WHAT_IT_NEEDS = f"{WHAT_IT_NEEDS} `--sandbox` chooses another kind."


def with_sandbox(config: Config, asked: SandboxKind | None) -> Config:
    """The config with a sandbox that works: the one asked for, the one configured, or the best here."""
    require_linux()
    chosen = asked or (config.sandbox.kind if "kind" in config.sandbox.model_fields_set else None)
    config = config.model_copy(
        update={"sandbox": config.sandbox.model_copy(update={"kind": chosen or pick_sandbox()})}
    )
    try:
        set_up(config, note)
        if config.sandbox.kind != "kubernetes":  # Its settings go into the config that `init` makes.
            _run_one(config)
    except GateError as error:
        if chosen or config.sandbox.kind == "bwrap":
            raise
        note(f"{error.reason}\nTrying bwrap instead.", "yellow")
        return with_sandbox(config, "bwrap")
    return config


def _run_one(config: Config) -> None:
    """On an empty tree and with the default limits, so that only the sandbox itself can be at fault."""
    plain = config.model_copy(update={"launcher": LauncherConfig()})
    with tempfile.TemporaryDirectory(prefix="uni-gate-trial-") as name:
        folder = Path(name)
        Git(folder, {}).run("init", "--bare", "--template=")
        with open_repository(folder) as repository, open_runner(plain, repository, folder) as runner:
            try:
                result = runner.run(job_on(repository.store.empty_tree, ["sh", "-c", "git status"]))
            except GateError as error:
                # There is no gate yet for `doctor` to examine.
                fix = _WHAT_IT_NEEDS if "uni-gate doctor" in error.how_to_fix else error.how_to_fix
                raise _unusable(config, error.reason, fix) from error
    verdict, why = result.judgement
    if verdict != "PASS":
        said = one_line(decode(result.run.stderr[-500:]).strip())
        raise _unusable(config, f"A trivial command failed, since {why}. {said}".strip(), _WHAT_IT_NEEDS)


def _unusable(config: Config, cause: str, fix: str) -> GateError:
    return GateError(f"The {config.sandbox.kind} sandbox does not work here. {cause}", fix)
