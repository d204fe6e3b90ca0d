"""`verify`: checking the record offline."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
lazy from securesystemslib.signer import Key

from control_plane.cli.options import HERE, Json, Keys, Repo, Sandbox
from control_plane.cli.terminal import print_json
from control_plane.errors import GateError
lazy from control_plane.cli.replay import open_replayer
lazy from control_plane.cli.verify_chain import WORTH_SHARING, reports_on
lazy from control_plane.cli.verify_report import Report, branch_as_json, conclude, conclude_branch, print_step
lazy from control_plane.git.repository import open_repository
lazy from control_plane.record.branch import check_branch
lazy from control_plane.record.case import Case
lazy from control_plane.record.cases import Cases
lazy from control_plane.record.signing import read_public_key
lazy from control_plane.state.folder import find_state


def verify(
    tag: Annotated[str | None, typer.Argument(help="The landing's tag.")] = None,
    key: Keys = None,
    everything: Annotated[bool, typer.Option("--all", help="Walk the whole chain.")] = False,
    attestation: Annotated[Path | None, typer.Option(metavar="FILE", help="Check this .intoto.json.")] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also check that each commit came through the gate.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="COMMIT", help="With --branch: start after this one.")
    ] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Run the launcher again in a sandbox.")] = False,
    sandbox: Sandbox = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Check a landing offline, step by step. It needs no state folder and no server."""
    everything = everything or branch is not None
    if everything == bool(tag or attestation) or (since and not branch):
        raise GateError(
            "It is not clear what to verify.",
            "Give a TAG or --attestation FILE, or else --all or --branch NAME.",
        )
    keys, unattested = _trusted_keys(repo, key), list[str]()
    tag = tag and tag.removeprefix("refs/tags/")
    with ExitStack() as stack:
        found: Iterable[Report]
        report_on = partial(Report.of, on_step=(lambda _: None) if as_json or everything else print_step)
        try:
            repository = stack.enter_context(open_repository(repo))
        except GateError:
            if attestation is None or replay:
                raise
            found = [report_on(Case(attestation.read_bytes(), keys, tag))]
        else:
            replayer = None
            if replay:
                replayer = stack.enter_context(open_replayer(repository, sandbox))
            cases = Cases(repository, keys, replayer)
            if attestation:
                found = [report_on(cases.of_attestation(attestation.read_bytes(), tag))]
            elif tag:
                found = [report_on(cases.of_tag(tag))]
            else:
                commits, unattested = cases.chain()
                is_shared = len(commits) >= WORTH_SHARING and not replay
                found = (
                    reports_on(repo, keys, commits) if is_shared else map(report_on, map(cases.at, commits))
                )
        reports = []
        for report in found:
            reports.append(report)
            if everything and not as_json:
                report.print_briefly()
        on_branch = None
        if branch:
            on_branch = check_branch(
                repository, branch, since, [each.merge for each in reports if each.merge]
            )
    noted = {name for report in reports for name in report.lost}
    unattested = [name for name in unattested if name not in noted]
    holds = not unattested and all(report.ok for report in reports) and not (on_branch and on_branch.outside)
    if as_json:
        landings, others = (
            [each.as_json() for each in reports if (each.kind == "landing") == is_landing]
            for is_landing in (True, False)
        )
        print_json(
            {
                "ok": holds,
                "landings": landings,
                "other_entries": others,
                "unattested": unattested,
                "branch": on_branch and branch_as_json(on_branch),
            }
        )
    else:
        conclude(reports, unattested)
        if on_branch:
            conclude_branch(on_branch)
    if not holds:
        raise typer.Exit(1)


def _trusted_keys(repo: Path, given: list[Path] | None) -> list[Key]:
    try:
        paths = given or [find_state(repo).public_key]
    except GateError as error:
        raise GateError(
            "No key was given, and there is no gate here.", "Give --key the gate's public-key.pem."
        ) from error
    return [read_public_key(path) for path in paths]
