"""`serve`."""

from typing import Annotated

import typer

from control_plane.cli.options import HERE, Repo
lazy from control_plane.sandboxes.platform import require_linux
lazy from control_plane.server.serve import serve as run


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 picks a free one.")] = 8095,
    repo: Repo = HERE,
) -> None:
    """Run the gate: MCP, the API, the console and metrics."""
    require_linux()

    run(repo, host, port)
