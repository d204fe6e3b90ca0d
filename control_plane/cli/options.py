"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Repo = Annotated[Path, typer.Option("--repo", metavar="DIR", help="The repository, or any folder in it.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RequestId = Annotated[str, typer.Argument(metavar="ID", help="A request's id, or its first few characters.")]
HERE = Path()
Sandbox = Annotated[
    Literal["bwrap", "docker", "kubernetes"] | None,
    typer.Option(help="Where launchers run. The default is docker if an engine answers, else bwrap."),
]
Keys = Annotated[
    list[Path] | None,
    typer.Option(
        "--key", metavar="PEM", help="A public key to trust, such as an earlier one. May be repeated."
    ),
]
AcceptGap = Annotated[
    bool,
    typer.Option("--accept-gap", help="Go on without evidence that is lost, with a signed note of the gap."),
]
Landing = Annotated[str, typer.Argument(metavar="ID|TAG", help="A landed request's id, or its tag.")]
Wait = Annotated[bool, typer.Option(help="Wait for the outcome.")]
