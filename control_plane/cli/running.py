"""Setting up and running a gate: init and serve."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import note, print_json, say
from control_plane.errors import GateError

if TYPE_CHECKING:
    from control_plane.config.load import Config
    from control_plane.config.sandbox import SandboxKind

Sandbox = Annotated[
    Literal["bwrap", "docker", "kubernetes"] | None,
    typer.Option(help="Where launchers run. The default is docker if an engine answers, else bwrap."),
]


def init(sandbox: Sandbox = None, repo: Repo = HERE, as_json: Json = False) -> None:
    """Create the state folder, config, key and first tokens."""
    from control_plane.cli.client import DEFAULT_URL
    from control_plane.config.load import load_config
    from control_plane.git.location import locate
    from control_plane.publishing.folder import start_folder
    from control_plane.state.create import create_state
    from control_plane.state.folder import state_folder_of

    state = state_folder_of(locate(repo))
    if state.exists():
        raise GateError(
            f"This repository already has a gate, in {state.path}. Nothing was changed.",
            "Start it with `uni-gate serve`. `uni-gate token add` makes more tokens.",
        )
    config = with_sandbox(load_config(state.config if state.config.exists() else None), sandbox)
    tokens = create_state(state, config.sandbox)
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
    }
    if as_json:
        return print_json(made | {"client_config": client})
    say(f"Created a gate that runs launchers in {made['sandbox']}.", "bold green")
    say(f"  config       {made['config']}\n  public key   {made['public_key']}\n  public root  {public_root}")
    say("\nThe tokens are shown only now. Keep the operator's away from any agent.", "bold")
    say(f"  export UNI_GATE_AGENT_TOKEN={tokens.agent_token}")
    say(f"  export UNI_GATE_OPERATOR_TOKEN={tokens.operator_token}")
    say("\nPaste this into the agent's MCP config, then run `uni-gate serve`:", "bold")
    return print_json(client)


def with_sandbox(config: "Config", asked: "SandboxKind | None") -> "Config":
    """The config with a sandbox that is set up: the one asked for, the one configured, or the best here."""
    from control_plane.sandboxes.choice import pick_sandbox, set_up

    chosen = asked or (config.sandbox.kind if "kind" in config.sandbox.model_fields_set else None)
    config = config.model_copy(
        update={"sandbox": config.sandbox.model_copy(update={"kind": chosen or pick_sandbox()})}
    )
    try:
        set_up(config, note)
    except GateError as error:
        if chosen or config.sandbox.kind == "bwrap":
            raise
        note(f"{error.reason} Trying bwrap instead.", "yellow")
        return with_sandbox(config, "bwrap")
    return config


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 picks a free one.")] = 8095,
    repo: Repo = HERE,
) -> None:
    """Run the gate: MCP, the API, the console and metrics."""
    from control_plane.server.serve import serve as run

    run(repo, host, port)
