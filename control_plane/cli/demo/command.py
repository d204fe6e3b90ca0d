"""`demo`."""

import sys
from typing import Annotated, Literal

import typer

lazy from control_plane.cli.demo.story import tell_story
lazy from control_plane.sandboxes.platform import require_linux


def demo(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Let the demo play the operator.")] = False,
    sandbox: Annotated[
        Literal["bwrap", "docker", "kubernetes"] | None,
        typer.Option(help="The default is bwrap if installed."),
    ] = None,
) -> None:
    """See it all in a scratch repository. It shows a push, a merge, a refusal, a FAIL and a verify."""
    require_linux()
    tell_story(sandbox, ask=not yes and sys.stdin.isatty() and sys.stdout.isatty())
