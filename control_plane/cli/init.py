"""`init`."""

from typing import Annotated, Any

import typer

from control_plane.cli.options import HERE, AcceptGap, Json, Keys, Repo, Sandbox
from control_plane.cli.paths import from_root
from control_plane.cli.terminal import note, print_json, say
from control_plane.errors import GateError
lazy from control_plane.cli.client import DEFAULT_URL
lazy from control_plane.cli.sandbox_choice import with_sandbox
lazy from control_plane.config.load import load_config
lazy from control_plane.gate.setup import create_gate, require_record_to_build_on, with_branch
lazy from control_plane.git.repository import open_repository
lazy from control_plane.publishing.folder import start_folder
lazy from control_plane.record.signing import read_public_key
lazy from control_plane.state.folder import state_folder_of


def init(
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The branch to guard. The default is the current one.")
    ] = None,
    launcher: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="The test that every change must pass. It turns on the whole flow."
        ),
    ] = None,
    spec: Annotated[
        str | None, typer.Option(metavar="PATH", help="The spec of a change that names none.")
    ] = None,
    sandbox: Sandbox = None,
    key: Keys = None,
    accept_gap: AcceptGap = False,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Create the state folder, config, key and first tokens."""
    keys = [read_public_key(path) for path in key or []]
    papers = [path and from_root(repo, path) for path in (launcher, spec)]
    with open_repository(repo) as repository:
        state = state_folder_of(repository.location)
        if state.exists():
            raise GateError(
                f"This repository already has a gate, in {state.path}. Nothing was changed.",
                "Start it with `uni-gate serve`. `uni-gate token add` makes more tokens.",
            )
        config = with_branch(
            repository, state, load_config(state.config if state.config.exists() else None), branch, *papers
        )
        require_record_to_build_on(repository, accept_gap)
        config = with_sandbox(config, sandbox)
        tokens = create_gate(repository, state, config, keys, accept_gap)
    if tokens.unverified_entries:
        note(
            f"An earlier gate signed {tokens.unverified_entries} entries of the record. New landings "
            "follow them, but they are published only after `uni-gate sync --key OLD-PUBLIC-KEY.pem`.",
            "yellow",
        )
    public_root = state.public_root(config.server.public_root)
    start_folder(public_root)
    headers = {"Authorization": f"Bearer {tokens.agent_token}"}
    client = {
        "mcpServers": {"uni-gate": {"type": "http", "url": f"{DEFAULT_URL}/prod-mcp", "headers": headers}}
    }
    made: dict[str, Any] = {
        **tokens._asdict(),
        "public_key": str(state.public_key),
        "config": str(state.config),
        "public_root": str(public_root),
        "sandbox": config.sandbox.kind,
        "branch": config.branch.name,
    }
    if as_json:
        return print_json(made | {"client_config": client})
    say(
        f"Created a gate for {config.branch.name or 'HEAD'}, which runs launchers in {made['sandbox']}.",
        "bold green",
    )
    say(f"  config       {made['config']}\n  public key   {made['public_key']}\n  public root  {public_root}")
    if config.branch.launcher:
        say(f"\nBecause {config.branch.launcher} is the branch's launcher, these are on:", "bold")
        say(
            f"  Any agent with a token can clone {config.branch.name}, with all its history, "
            "and send changes."
        )
        if config.branch.rehearse:
            say("  What an agent sends is tested in a sandbox at once, before anyone has read it.")
        if config.branch.merge:
            say(
                "  A change that you approve, and that passes, "
                f"is merged onto {config.branch.name} by itself."
            )
    say("\nThe tokens are shown only now. Keep the operator's away from any agent.", "bold")
    say(f"  export UNI_GATE_AGENT_TOKEN={tokens.agent_token}")
    say(f"  export UNI_GATE_OPERATOR_TOKEN={tokens.operator_token}")
    say(
        "\nRun `uni-gate serve`. `uni-gate connect CLIENT` sets up an agent, or paste this into its config:",
        "bold",
    )
    return print_json(client)
