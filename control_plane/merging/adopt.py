"""Merging one landing by hand, onto the checked-out branch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from control_plane.config.load import Config
from control_plane.errors import GateError, SandboxFault
from control_plane.git.checkouts import require_at_rest
from control_plane.git.repository import Repository
from control_plane.merging.advance import advance
from control_plane.merging.on_branch import OnBranch
from control_plane.merging.seal import Tested
from control_plane.merging.stack import Candidate, Stack
from control_plane.record.format2 import Merge
from control_plane.record.verifier import VerifiedEntry
from control_plane.recording.recorder import Recorder
from control_plane.runs.queue import Ask, Priority, RunQueue
from control_plane.sandboxes.interface import OnOutput
from control_plane.state.runs import KnownRun
from control_plane.text import sentence


class Adoption(NamedTuple):
    tag: str
    commit: str
    launcher_verdict: str | None  # None if the merged tree had passed already.
    forced: bool


def adopt(
    repository: Repository,
    config: Config,
    recorder: Recorder,
    runs: RunQueue,
    candidate: Candidate,
    just_finished: Sequence[VerifiedEntry],
    *,
    force: bool,
    say: Callable[[str], None],
    on_output: OnOutput,
) -> Adoption:
    branch, tag = repository.current_branch(), candidate.landing.tag
    for merge in (entry.facts for entry in just_finished if isinstance(entry.facts, Merge)):
        if commits := [
            change.commit for change in merge.changes if (change.tag, merge.branch) == (tag, branch)
        ]:
            return Adoption(tag, commits[0], None, merge.forced)
    require_at_rest(repository, branch)
    stack = Stack(repository.store, config, repository.require_tip(branch))
    fit, on_branch = stack.add(candidate), OnBranch(repository)
    adopted = on_branch.commits(branch, stack.tip).get(tag)
    if adopted and (not stack.layers or on_branch.holding(branch, stack.tip, tag)):
        raise GateError(f"{tag} was already adopted, in {adopted[:12]}.", "There is nothing to do.")
    if not stack.layers:
        if not fit.conflicts:
            raise GateError(f"HEAD has all that {tag} changes already.", "There is nothing to do.")
        raise GateError(
            f"The change conflicts with HEAD in {', '.join(fit.conflicts[:10])}. {fit.reason or ''}".strip(),
            "Nothing was changed. Have it proposed again on HEAD.",
        )
    started: list[str] = []

    def run(launcher: str) -> KnownRun:
        def on_start() -> None:
            started.append(launcher)
            say(f"Running {launcher} on the merged tree")

        command = stack.command(1, launcher)
        ask = Ask(
            fit.tree,
            command,
            partial(stack.job, 1, command),
            Priority.MERGE,
            will_do=lambda known: known.verdict == "PASS",
            on_start=on_start,
            on_output=on_output,
        )
        return runs.ask(ask).outcome.result()

    attempts, forced_over = {}, None
    for launcher in stack.launchers(1):
        try:
            known = run(launcher)
        except GateError as error:
            if not force:
                kind = (
                    "No sandbox ran the launcher"
                    if isinstance(error, SandboxFault)
                    else "The launcher cannot be run"
                )
                raise GateError(
                    f"{kind}, so nothing was changed: {error.reason}", error.how_to_fix
                ) from error
            forced_over = forced_over or "unknown, since it could not be run"
            continue
        if known.verdict != "PASS" and not force:
            raise GateError(
                f"The verdict on the merged tree is {known.verdict}, since {sentence(known.why)} "
                "Nothing was changed.",
                "Have the change proposed again on HEAD, or pass --force, which goes on the record.",
            )
        attempts[launcher] = list(runs.archive.attempts(known))
        forced_over = forced_over if known.verdict == "PASS" else known.verdict
    if repository.current_branch() != branch:
        raise GateError("HEAD moved meanwhile, so nothing was changed.", "Try again.")
    merge = advance(repository, config, recorder, branch, Tested(stack, 1, attempts, forced_over))
    return Adoption(tag, merge.changes[0].commit, forced_over or ("PASS" if started else None), merge.forced)
