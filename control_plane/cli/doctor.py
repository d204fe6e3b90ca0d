"""`doctor`."""

from typing import Annotated

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import note, print_json, say, say_marked, show_output


def doctor(
    launcher: Annotated[
        str | None, typer.Option(metavar="PATH", help="Also run this launcher on HEAD.")
    ] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Check the installation. It starts a real sandbox, and names the fix for each problem."""
    from control_plane.doctor import examine

    findings = []
    for finding in examine(repo, launcher, note, show_output):
        findings.append(finding)
        if not as_json:
            say_marked(f"{finding.check:<12}", finding.status, finding.detail)
            if finding.how_to_fix:
                say(f"{'':<21}{finding.how_to_fix}", "bold")
    healthy = all(finding.status != "failed" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "findings": [finding._asdict() for finding in findings]})
    if not healthy:
        raise typer.Exit(1)
