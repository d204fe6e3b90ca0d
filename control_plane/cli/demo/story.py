"""What the demo does and says."""

import asyncio
import os
import shutil
from typing import Any

import httpx2
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client

from control_plane.cli.decide import confirm
from control_plane.cli.demo import sample
from control_plane.cli.demo.stage import Stage, set_stage
from control_plane.cli.propose import print_reply
from control_plane.cli.sending import Change, send_change
from control_plane.cli.terminal import say
from control_plane.cli.verify import verify
from control_plane.errors import GateError


def tell_story(sandbox: str | None, ask: bool) -> None:
    configured = os.environ.get("UNI_GATE_SANDBOX__KIND")
    with set_stage(sandbox or configured or ("bwrap" if shutil.which("bwrap") else None)) as stage:
        say(f"A scratch repository has a misspelled greeting, and a test that runs in {stage.sandbox}.")
        _heading("1. An agent sends a miscounted diff, which stock git would cut short without a word.")
        _propose(stage, sample.MISCOUNTED, ask)
        _heading("2. It proposes the fix.")
        passed = _propose(stage, sample.FIX, ask)
        _heading("3. It proposes a wrong fix. A failure goes on the record too.")
        failed = _propose(stage, sample.WRONG_FIX, ask)
        if landed := passed or failed:
            _heading("4. A stranger reads the record from the public MCP server.")
            for bundle in asyncio.run(_public_bundles(stage)):
                say(f"  {bundle['sha256'][:12]}  {bundle['path']}")
            _heading("5. Anyone with a clone and the public key can verify it, offline.")
            verify(landed, [stage.public_key], repo=stage.repo)
    say("\nThe scratch repository is gone again. To gate your own, run `uni-gate init` in it.")


def _heading(text: str) -> None:
    say(f"\n{text}", "bold cyan")


def _propose(stage: Stage, diff: str, ask: bool) -> str | None:
    """The tag, if it landed."""
    reply = asyncio.run(
        send_change(
            stage.agent, stage.repo, Change(diff, sample.SPEC, sample.LAUNCHER, sample.REVIEW), wait=0
        )
    )
    if request_id := reply["data"].get("request_id"):
        request = stage.operator.detail(request_id)
        if not ask:
            say(f"The demo plays the operator, and approves the tree {request.tree[:12]}.")
        stage.operator.decide(
            request, "approve" if not ask or confirm(stage.operator, request) else "deny", None
        )
        reply = asyncio.run(
            stage.agent.call_tool("approvals_status", {"request_id": request_id, "wait_seconds": 100})
        )
    print_reply(reply)
    data = reply["data"]
    if data.get("state") not in (None, "landed", "denied"):
        raise GateError("The demo's change did not land.", "Do what the message above says.")
    if not reply["ok"]:
        return None
    say(
        "\n"
        + "".join(f"    {line}" for line in (stage.repo / data["receipt_path"]).read_text().splitlines(True)),
        "dim",
    )
    return str(data["tag"])


async def _public_bundles(stage: Stage) -> Any:
    async with (
        httpx2.AsyncClient(timeout=30, trust_env=False) as http,
        McpClient(streamable_http_client(f"{stage.public_url}/mcp", http_client=http)) as client,
    ):
        return (await client.call_tool("list_evidence_bundles")).structured_content["result"]["bundles"]
