"""`adopt`."""

from functools import partial
from typing import Annotated

import typer

from control_plane.cli.options import HERE, Json, Keys, Repo
from control_plane.cli.terminal import note, print_json, say, show_output
from control_plane.errors import GateError


def adopt(
    tag: Annotated[str, typer.Argument(help="The landing's tag.")],
    force: Annotated[bool, typer.Option("--force", help="Adopt even without a PASS, on the record.")] = False,
    key: Keys = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Verify a landing, and add it to the current branch as one commit."""
    from control_plane.cli.opening import open_local_gate
    from control_plane.merging.adopt import adopt as adopt_landing
    from control_plane.record.cases import Cases
    from control_plane.record.signing import read_public_key
    from control_plane.record.steps import walk_steps
    from control_plane.runs.runner import open_runner

    with open_local_gate(repo) as (repository, state, config, database, recorder):
        keys = [recorder.key.public_key, *map(read_public_key, key or [])]
        recorder.mend(keys)
        case = Cases(repository, keys, None).of_tag(tag)
        *_, last = walk_steps(case)
        if last.status != "ok":
            raise GateError(
                f"{tag} fails verification at the step: {last.step}. Nothing was changed.", last.detail
            )
        with open_runner(config, repository, state.path) as runner:
            rerun = partial(runner.run_launcher, on_output=show_output)
            adoption = adopt_landing(repository, database, case.landing, rerun, force=force, say=note)
    if as_json:
        print_json(adoption._asdict())
    else:
        say(
            f"Adopted {tag} as {adoption.commit[:12]}{', by force' if adoption.forced else ''}.", "bold green"
        )
