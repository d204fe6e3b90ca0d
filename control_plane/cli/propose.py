"""`propose`: an MCP client for people and scripts."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.request_page import outcome_lines
from control_plane.cli.terminal import note, page, print_json, say
from control_plane.errors import GateError

if TYPE_CHECKING:
    from control_plane.cli.client import Client

STILL_OPEN = 3


def propose(
    spec: Annotated[str, typer.Option(metavar="PATH", help="The spec, committed on the branch.")],
    launcher: Annotated[
        str, typer.Option(metavar="PATH", help="The test launcher, committed on the branch.")
    ],
    review: Annotated[str, typer.Option(metavar="PATH", help="The review that signs.")],
    file: Annotated[typer.FileBinaryRead, typer.Argument(metavar="[FILE|-]", help="The diff.")] = "-",  # type: ignore[assignment]
    check: Annotated[bool, typer.Option("--check", help="A dry run: nobody is asked.")] = False,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the outcome.")
    ] = 50,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Propose a diff. Exits 0 on PASS, 3 while it is still open, and 1 otherwise."""
    import asyncio

    from control_plane.cli.client import connect

    if file.isatty():
        raise GateError(
            "No diff was given.", "Name a file, or pipe one in: git diff HEAD | uni-gate propose ..."
        )
    client, told = connect(repo, "agent"), set()

    def tell(message: str) -> None:
        if message not in told:
            told.add(message)
            note(message)

    paths = [_from_root(repo, path) for path in (spec, launcher, review)]
    reply = asyncio.run(send_proposal(client, _text_of(file.read()), paths, None if check else wait, tell))
    if as_json:
        print_json(reply)
    else:
        print_reply(reply)
    if reply["evidence_class"] == "pending":
        raise typer.Exit(STILL_OPEN)
    if not reply["ok"] or reply["data"].get("verdict", "PASS") != "PASS":
        raise typer.Exit(1)


async def send_proposal(
    client: "Client",
    diff: str,
    paths: list[str],
    wait: float | None,
    tell: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """`paths` are the spec, the launcher and the review. Without `wait`, it is a dry run."""
    from control_plane.checks.bundle_form import make_bundle

    status = await client.call_tool("uni_repo_status", {})
    arguments: dict[str, Any] = {
        "diff": diff,
        **dict(zip(("spec_path", "red_launcher_path", "review_verdict_path"), paths, strict=True)),
        "evidence_bundle": make_bundle(status["provenance"]["git_commit"], *paths),
    }
    if wait is None:
        return await client.call_tool("uni_check_change", arguments)
    return await client.call_tool("uni_propose_change", arguments | {"wait_seconds": wait}, tell)


def print_reply(reply: dict[str, Any]) -> None:
    data = reply["data"]
    if "failed_field" in data:
        say(f"refused ({data['failed_field'] or 'by a fault'}): {data['reason']}", "bold red")
    elif "state" in data:
        from control_plane.gate.views import Standing

        page(outcome_lines(Standing.model_validate(data)))
    else:
        say(f"It passes every check, and would land as {data['tag']} with the tree {data['tree']}.", "green")
        for warning in [f"{flag['path']}: {flag['message']}" for flag in data["flags"]] + data["cautions"]:
            say(f"  ! {warning}", "yellow")
    if reply["evidence_class"] == "pending":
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


def _from_root(repo: Path, path: str) -> str:
    """A path that exists from here is taken from here. Any other is taken from the repository's root."""
    from control_plane.git.location import locate

    with suppress(GateError, ValueError):
        if os.path.lexists(path):
            here = Path(path).absolute()
            return str((here.parent.resolve() / here.name).relative_to(locate(repo).root))
    return path
