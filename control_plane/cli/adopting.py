"""Commands that bring the record into the working tree: adopt and sync."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import note, print_json, say, show_output
from control_plane.errors import GateError


def adopt(
    tag: Annotated[str, typer.Argument(help="The landing's tag.")],
    force: Annotated[bool, typer.Option("--force", help="Adopt even without a PASS, on the record.")] = False,
    key: Annotated[
        list[Path] | None, typer.Option(metavar="PEM", help="An earlier public key to trust.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Verify a landing, and add it to the current branch as one commit."""
    from control_plane.config.load import load_config
    from control_plane.git.repository import open_repository
    from control_plane.merging.adopt import adopt as adopt_landing
    from control_plane.record.cases import Cases
    from control_plane.record.signing import read_public_key
    from control_plane.record.verifier import verify
    from control_plane.runs.runner import open_runner
    from control_plane.state.database import Database
    from control_plane.state.folder import find_state

    state = find_state(repo)
    keys = [read_public_key(path) for path in (state.public_key, *(key or []))]
    with open_repository(repo) as repository, Database(state.database) as database:
        case = Cases(repository, keys, None).of_tag(tag)
        *_, last = verify(case)
        if last.status != "ok":
            raise GateError(
                f"{tag} fails verification at the step: {last.step}. Nothing was changed.", last.detail
            )
        with open_runner(load_config(state.config), repository, state.path) as runner:
            rerun = partial(runner.run_launcher, on_output=show_output)
            adoption = adopt_landing(repository, database, case.landing, rerun, force=force, say=note)
    if as_json:
        print_json(adoption._asdict())
    else:
        say(
            f"Adopted {tag} as {adoption.commit[:12]}{', by force' if adoption.forced else ''}.", "bold green"
        )


def sync(repo: Repo = HERE, as_json: Json = False) -> None:
    """Restore receipts, rows and tags from the evidence ref."""
    from control_plane.git.repository import open_repository
    from control_plane.recording.sync import sync as restore

    with open_repository(repo) as repository:
        synced = restore(repository)
    if as_json:
        print_json(synced._asdict())
    else:
        say("\n".join(f"restored {name}" for name in synced.restored) or "Nothing was missing.")
    if synced.differing:
        raise GateError(
            f"These differ from the signed evidence, and were left alone: {', '.join(synced.differing)}.",
            "Look at them, delete them, and run `uni-gate sync` again.",
        )
