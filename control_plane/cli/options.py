"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Repo = Annotated[Path, typer.Option("--repo", metavar="DIR", help="The repository, or any folder in it.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RequestId = Annotated[str, typer.Argument(metavar="ID", help="A request's id, or its first few characters.")]
HERE = Path()
