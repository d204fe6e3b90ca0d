"""The list of commands, and how a failure reaches the user."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from control_plane.cli import (
    adopt,
    audit,
    connect,
    decide,
    doctor,
    init,
    listing,
    merge,
    propose,
    push,
    serve,
    sync,
    token,
    verify,
)
from control_plane.cli.demo.command import demo
from control_plane.cli.terminal import note, print_json
from control_plane.errors import GateError
from schemas.replies import VERSION

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    demo,
    init.init,
    serve.serve,
    connect.connect,
    propose.propose,
    listing.pending,
    decide.show,
    decide.approve,
    decide.deny,
    listing.log,
    merge.rerun,
    merge.merge,
    adopt.adopt,
    push.push,
    sync.sync,
    verify.verify,
    audit.audit,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(token.token_commands, name="token")


@app.callback(invoke_without_command=True)
def gate(
    context: typer.Context,
    repo: Annotated[Path | None, typer.Option(metavar="DIR", help="The repository, for any command.")] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Let AI agents change a git repository only through a gate, with receipts that anyone can verify."""
    if version:
        print(f"uni-gate {VERSION}")
        raise typer.Exit
    if repo and context.invoked_subcommand:
        chosen = {"repo": repo}
        context.default_map = {
            context.invoked_subcommand: chosen | dict.fromkeys(("add", "list", "revoke"), chosen)
        }


def main() -> None:
    # Most of a short command's time is imports, which the cycle collector would walk again and again.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal's encoding may lack a diff's letters.
    try:
        app(prog_name="uni-gate")
    except (GateError, OSError) as error:
        if os.environ.get("UNI_GATE_DEBUG"):
            raise
        how_to_fix = (
            error.how_to_fix
            if isinstance(error, GateError)
            else "Check the path, its permissions and the disk."
        )
        if "--json" in sys.argv:
            print_json({"ok": False, "reason": str(error), "how_to_fix": how_to_fix}, indent=None)
        note(f"error: {error}", "bold red")
        note(how_to_fix, "")
        sys.exit(1)
