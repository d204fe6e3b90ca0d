"""`doctor`."""

from typing import Annotated

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import note, print_json, say, say_marked, show_output
lazy from control_plane.gate.examination import examine


def doctor(
    launcher: Annotated[
        str | None, typer.Option(metavar="PATH", help="Also run this launcher on the branch's tip.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Check the installation. It starts a real sandbox, and names the fix for each problem."""
    diagnoses = []
    for diagnosis in examine(repo, launcher, note, show_output):
        diagnoses.append(diagnosis)
        if not as_json:
            say_marked(f"{diagnosis.check:<12}", diagnosis.status, diagnosis.detail)
            if diagnosis.how_to_fix:
                say(f"{'':<21}{diagnosis.how_to_fix}", "bold")
    healthy = all(diagnosis.status != "failed" for diagnosis in diagnoses)
    if as_json:
        print_json({"ok": healthy, "findings": [diagnosis._asdict() for diagnosis in diagnoses]})
    if not healthy:
        raise typer.Exit(1)
