"""`propose`: an MCP client for people and scripts."""

import sys
from typing import Annotated, Any

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.paths import from_root
from control_plane.cli.request_page import outcome_lines
from control_plane.cli.terminal import note, page, print_json, say
from control_plane.errors import GateError
lazy from control_plane.cli.client import connect
lazy from control_plane.cli.sending import Change, send_change
lazy from control_plane.gate.views import Standing

STILL_OPEN = 3
Text = str | None


def propose(
    file: Annotated[
        typer.FileBinaryRead | None,
        typer.Argument(metavar="[FILE|-]", help="The diff. Without one: the current branch's commits."),
    ] = None,
    title: Annotated[Text, typer.Option(help="The default comes from the commits, or from a mail.")] = None,
    description: Annotated[str, typer.Option(help="What changes, and why.")] = "",
    supersedes: Annotated[
        Text, typer.Option(metavar="ID", help="Your request that this one revises.")
    ] = None,
    branch: Annotated[Text, typer.Option(metavar="NAME", help="The default is the gate's own.")] = None,
    spec: Annotated[Text, typer.Option(metavar="PATH", help="The spec, if not the gate's default.")] = None,
    launcher: Annotated[
        Text, typer.Option(metavar="PATH", help="The launcher, if not the gate's default.")
    ] = None,
    review: Annotated[Text, typer.Option(metavar="PATH", help="A review file that signs.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="A dry run, with --review: nobody is asked.")
    ] = False,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the outcome.")
    ] = 50,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Propose a change. Exits 0 on PASS, 3 while it is still open, and 1 otherwise."""
    client, told = connect(repo, "agent"), set()

    def tell(message: str) -> None:
        if message not in told:
            told.add(message)
            note(message)

    diff = file.read() if file else b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    paths = [path and from_root(repo, path) for path in (spec, launcher, review)]
    text = _text_of(diff) if diff or file or review else None
    change = Change(text, paths[0], paths[1], paths[2], title, description, supersedes, branch)
    reply = send_change(client, repo, change, None if check else wait, tell)
    if as_json:
        print_json(reply)
    else:
        print_reply(reply)
    data = reply["data"]
    is_red = (data.get("verdict") or (data.get("rehearsal") or {}).get("verdict") or "PASS") != "PASS"
    if reply["evidence_class"] == "pending" and not is_red:
        raise typer.Exit(STILL_OPEN)
    if not reply["ok"] or is_red:
        raise typer.Exit(1)


def print_reply(reply: dict[str, Any]) -> None:
    data = reply["data"]
    if "failed_field" in data:
        say(f"refused ({data['failed_field'] or 'by a fault'}): {data['reason']}", "bold red")
    elif "state" in data:
        page(outcome_lines(Standing.model_validate(data)))
    else:
        say(f"It passes every check, and would land as {data['tag']} with the tree {data['tree']}.", "green")
        for warning in [f"{flag['path']}: {flag['message']}" for flag in data["flags"]] + data["cautions"]:
            say(f"  ! {warning}", "yellow")
    if data.get("state") == "pending":
        note(f"An operator decides with `uni-gate approve {data['request_id'][:8]}`.")
    elif not reply["ok"]:
        say(f"  {reply['how_to_fix']}")


def _text_of(diff: bytes) -> str:
    try:
        return diff.decode()
    except UnicodeDecodeError as error:
        line = diff.count(b"\n", 0, error.start) + 1
        raise GateError(
            f"The diff is not UTF-8, at line {line}.",
            "Save it as UTF-8 (PowerShell's `>` writes UTF-16: use `git diff --output=FILE`). For a file in "
            "another encoding, mark it `binary` in .git/info/attributes and use `git diff --binary`.",
        ) from error
