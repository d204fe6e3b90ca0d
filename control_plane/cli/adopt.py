"""`adopt`."""

from contextlib import closing
from typing import Annotated

import typer

from control_plane.cli.options import HERE, Json, Keys, Landing, Repo
from control_plane.cli.terminal import note, print_json, say, show_output
from control_plane.errors import GateError
lazy from control_plane.cli.opening import open_local_gate
lazy from control_plane.clock import now
lazy from control_plane.merging.adopt import adopt as adopt_landing
lazy from control_plane.merging.stack import Candidate
lazy from control_plane.record.signing import read_public_key
lazy from control_plane.record.verifier import verify_landing
lazy from control_plane.runs.archive import RunArchive
lazy from control_plane.runs.queue import RunQueue
lazy from control_plane.runs.runner import open_runner
lazy from control_plane.state.audit import write_audit
lazy from control_plane.state.requests import Requests
lazy from control_plane.state.runs import RunTable
lazy from control_plane.state.tokens import LOCAL_USER, Tokens


def adopt(
    landing: Landing,
    force: Annotated[bool, typer.Option("--force", help="Adopt even without a PASS, on the record.")] = False,
    key: Keys = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Verify a landing, and merge it onto the checked-out branch."""
    with open_local_gate(repo) as (repository, state, config, database, recorder):
        keys, tag = (
            [recorder.key.public_key, *map(read_public_key, key or [])],
            landing.removeprefix("refs/tags/"),
        )
        if "/" not in tag:
            request = Requests(database).get(tag)
            if request.state != "landed":
                raise GateError(
                    f"The request is {request.state}.", "Only one that has landed can be adopted."
                )
            tag = request.change.tag
        finished = recorder.mend(keys).finished
        entry = verify_landing(repository, keys, tag)
        candidate = Candidate.of(repository.store, entry, Tokens(database).email_of, LOCAL_USER, now())
        with (
            open_runner(config, repository, state.path) as runner,
            closing(RunQueue(runner, RunArchive(RunTable(database)), 1)) as runs,
        ):
            adoption = adopt_landing(
                repository,
                config,
                recorder,
                runs,
                candidate,
                finished,
                force=force,
                say=note,
                on_output=show_output,
            )
        with database.transaction() as transaction:
            request_id = candidate.landing.request_id
            write_audit(transaction, "adopting", LOCAL_USER, request_id=request_id, **adoption._asdict())
    if as_json:
        print_json(adoption._asdict())
    else:
        say(
            f"Adopted {tag} as {adoption.commit[:12]}{', by force' if adoption.forced else ''}.", "bold green"
        )
