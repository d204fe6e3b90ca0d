"""Running a landing's launcher again, for `verify --replay`."""

from collections.abc import Iterator
from contextlib import contextmanager

from control_plane.cli.sandbox_choice import with_sandbox
from control_plane.cli.terminal import note, show_output
from control_plane.config.load import load_config
from control_plane.config.sandbox import SandboxKind
from control_plane.git.repository import Repository
from control_plane.git.workbench import Workbench
from control_plane.record.attestation import Landing
from control_plane.record.case import Replayer
from control_plane.record.report import report_of
from control_plane.record.verdict import Judgement
from control_plane.runs.command import command_for
from control_plane.runs.jobs import job_between
from control_plane.runs.runner import judge_run, open_runner
from control_plane.state.folder import state_folder_of

_SHOWN_BYTES = 16 << 10


@contextmanager
def open_replayer(repository: Repository, sandbox: SandboxKind | None) -> Iterator[Replayer]:
    state, store = state_folder_of(repository.location), repository.store
    config = with_sandbox(load_config(state.config if state.config.exists() else None), sandbox)

    def replay(landing: Landing) -> Judgement:
        command = landing.run.command
        if landing.format == 1:  # It signed the command with its folders left out.
            command = command_for(store, landing.tree, landing.launcher.path, config.launcher)
        result = runner.run(job_between(Workbench(store), store.tree_of(landing.base), landing.tree, command))
        judgement = judge_run(result.run, owes_report=report_of(landing).owed)
        if judgement.verdict != landing.verdict:
            note(f"The end of the output of the replay of {landing.tag}:", "bold")
            show_output("stdout", result.run.stdout[-_SHOWN_BYTES:])
            show_output("stderr", result.run.stderr[-_SHOWN_BYTES:])
        return judgement

    with open_runner(config, repository, state.path) as runner:
        yield replay
