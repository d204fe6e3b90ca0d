"""What the demo does and says."""

import asyncio
import os
import shutil
import textwrap
from typing import Any

import httpx2
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client

from control_plane.cli.decide import confirm
from control_plane.cli.demo import sample
from control_plane.cli.demo.stage import Stage, set_stage
from control_plane.cli.following import await_rehearsal
from control_plane.cli.propose import print_reply
from control_plane.cli.sending import Change, send_change
from control_plane.cli.terminal import say
from control_plane.cli.verify import verify
from control_plane.errors import GateError


def tell_story(sandbox: str | None, ask: bool) -> None:
    configured = os.environ.get("UNI_GATE_SANDBOX__KIND")
    with set_stage(sandbox or configured or ("bwrap" if shutil.which("bwrap") else None)) as stage:
        say(f"A scratch repository has a misspelled greeting, and a test that runs in {stage.sandbox}.")
        _heading("1. An agent clones from the gate and pushes a wrong fix. It is tested before anyone looks.")
        stage.clone.clone()
        title = "Spell the greeting right"
        print_reply(_wait_for(stage, stage.clone.push("greet.sh", sample.FIRST_TRY, title)))
        _heading("2. It pushes the right one. One approval puts that on the branch, signed.")
        merged = _decide(stage, stage.clone.push("greet.sh", sample.SECOND_TRY, title), ask)
        stage.clone.show_branch()
        _heading("3. It calls uni_propose_change with a miscounted diff, which stock git would cut short.")
        _propose(stage, sample.MISCOUNTED, ask)
        _heading("4. It calls it with a change that fails. If approved, that is recorded, and not merged.")
        failed = _propose(stage, sample.BREAKAGE, ask)
        if merged or failed:
            _heading("5. A stranger reads the record from the public MCP server.")
            for bundle in asyncio.run(_public_bundles(stage)):
                say(f"  {bundle['sha256'][:12]}  {bundle['path']}")
            _heading("6. Anyone with a clone and the public key can verify it, offline.")
            verify(merged or failed, [stage.public_key], repo=stage.repo)
        if merged:
            verify(None, [stage.public_key], branch="main", repo=stage.repo)
    say(
        "\nThe scratch repository is gone again. To gate your own, run `uni-gate init --launcher PATH` in it."
    )


def _heading(text: str) -> None:
    say(f"\n{text}", "bold cyan")


def _propose(stage: Stage, diff: str, ask: bool) -> str | None:
    change = Change(diff, sample.SPEC, sample.LAUNCHER, sample.REVIEW)
    reply = send_change(stage.agent, stage.repo, change, wait=0)
    if request_id := reply["data"].get("request_id"):
        return _decide(stage, request_id, ask)
    print_reply(reply)
    return None


def _decide(stage: Stage, request_id: str, ask: bool) -> str | None:
    """The tag, if it landed."""
    await_rehearsal(stage.operator, stage.operator.detail(request_id))
    request = stage.operator.detail(request_id)
    if not ask:
        say(f"The demo plays the operator, and approves the tree {request.tree[:12]}.")
    stage.operator.decide(request, "approve" if not ask or confirm(stage.operator, request) else "deny", None)
    reply = _wait_for(stage, request_id)
    print_reply(reply)
    if reply["data"]["state"] == "denied":
        return None
    if not reply["ok"]:
        raise GateError("The demo's change did not land.", "Do what the message above says.")
    receipt = stage.agent.call_tool("uni_read_change", {"request_id": request_id, "part": "receipt"})
    say("\n" + textwrap.indent(receipt["data"]["text"], "    "), "dim")
    return request.tag


def _wait_for(stage: Stage, request_id: str) -> dict[str, Any]:
    return stage.agent.call_tool("approvals_status", {"request_id": request_id, "wait_seconds": 100})


async def _public_bundles(stage: Stage) -> Any:
    async with (
        httpx2.AsyncClient(timeout=30, trust_env=False) as http,
        McpClient(streamable_http_client(f"{stage.public_url}/mcp", http_client=http)) as client,
    ):
        return (await client.call_tool("list_evidence_bundles")).structured_content["result"]["bundles"]
