"""`verify`: checking landings offline."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.running import Sandbox, with_sandbox
from control_plane.cli.terminal import print_json, say, say_marked
from control_plane.errors import GateError

if TYPE_CHECKING:
    from control_plane.config.sandbox import SandboxKind
    from control_plane.git.repository import Repository
    from control_plane.record.format1 import AttestedLanding
    from control_plane.record.verifier import Case, Replayer, StepResult


def verify(
    key: Annotated[list[Path], typer.Option(metavar="PEM", help="A public key to trust. May be repeated.")],
    tag: Annotated[str | None, typer.Argument(help="The landing's tag.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Walk the whole chain.")] = False,
    attestation: Annotated[Path | None, typer.Option(metavar="FILE", help="Check this .intoto.json.")] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Run the launcher again in a sandbox.")] = False,
    sandbox: Sandbox = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Check a landing offline, step by step. It needs no state folder and no server."""
    from control_plane.git.repository import open_repository
    from control_plane.record.cases import Cases
    from control_plane.record.signing import read_public_key
    from control_plane.record.verifier import Case

    if everything == bool(tag or attestation):
        raise GateError("It is not clear what to verify.", "Give a TAG or --attestation FILE, or else --all.")
    keys, unattested = [read_public_key(path) for path in key], list[str]()
    tag = tag and tag.removeprefix("refs/tags/")
    with ExitStack() as stack:
        cases: Iterable[Case]
        try:
            repository = stack.enter_context(open_repository(repo, allow_bare=True))
        except GateError:
            if attestation is None or replay:
                raise
            cases = [Case(attestation.read_bytes(), keys, tag)]
        else:
            source = Cases(repository, keys, _replayer(repository, sandbox) if replay else None)
            if attestation:
                cases = [source.of_attestation(attestation.read_bytes(), tag)]
            elif tag:
                cases = [source.of_tag(tag)]
            else:
                cases, unattested = source.of_chain()
        reports = [_report(case, quiet=as_json, brief=everything) for case in cases]
    holds = not unattested and all(report["ok"] for report in reports)
    if as_json:
        print_json({"ok": holds, "landings": reports, "unattested": unattested})
    else:
        _conclude(reports, unattested)
    if not holds:
        raise typer.Exit(1)


def _report(case: "Case", quiet: bool, brief: bool) -> dict[str, Any]:
    from control_plane.record.verifier import verify as walk_steps

    steps = []
    for step in walk_steps(case):
        steps.append(step)
        if not (quiet or brief):
            _print_step(step)
    holds = steps[-1].status != "failed"
    tag, verdict = (case.landing.tag, case.landing.verdict) if holds else (case.tag, None)
    if brief and not quiet:
        say_marked("", steps[-1].status, f"{tag}  {verdict or ''}")
        for step in () if holds else steps:
            _print_step(step)
    return {
        "tag": tag,
        "ok": holds,
        "verdict": verdict,
        "failed_step": None if holds else steps[-1].step,
        "steps": [step._asdict() for step in steps],
    }


def _print_step(step: "StepResult") -> None:
    say_marked(f"{step.number:>3}. {step.step:<17}", step.status, step.detail)


def _conclude(reports: list[dict[str, Any]], unattested: list[str]) -> None:
    failures = [
        f"{each['tag'] or 'The attestation'} fails at the step: {each['failed_step']}."
        for each in reports
        if not each["ok"]
    ]
    failures += [
        f"{tag} is unattested: a tag, receipt or row claims it, but the chain does not hold it."
        for tag in unattested
    ]
    for failure in failures:
        say(failure, "bold red")
    if failures:
        return
    if len(reports) > 1:
        say(f"Verified {len(reports)} landings, in an unbroken chain.", "bold green")
    elif undone := [step["step"] for step in reports[0]["steps"] if step["status"] == "not done"]:
        say(
            f"The signed verdict is {reports[0]['verdict']}. Could not check: {', '.join(undone)}.",
            "bold yellow",
        )
    else:
        say(f"Verified {reports[0]['tag']}, whose verdict is {reports[0]['verdict']}.", "bold green")


def _replayer(repository: "Repository", sandbox: "SandboxKind | None") -> "Replayer":
    from control_plane.config.load import load_config
    from control_plane.runs.runner import open_runner
    from control_plane.state.folder import state_folder_of

    state, store = state_folder_of(repository.location), repository.store
    config = with_sandbox(load_config(state.config if state.config.exists() else None), sandbox)

    def replay(landing: "AttestedLanding") -> str:
        with open_runner(config, repository, state.path) as runner:
            base_tree = store.tree_of(landing.base)
            return runner.run_launcher(
                store, base_tree, landing.tree, landing.launcher.path
            ).judgement.verdict

    return replay
