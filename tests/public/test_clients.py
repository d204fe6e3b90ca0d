import asyncio
import json
import subprocess

import pytest
from mcp import Client

from schemas.public_folder import LEDGER
from tests.public.rig import NPX, PROJECT, LocalServer, PublicServer

INSPECTOR = "@modelcontextprotocol/inspector@2.19.0"


@pytest.fixture
def server(publishing):
    """A server of its own, since a stock client cannot pose as a new source."""
    publishing.commit({LEDGER: "row\n"})
    with PublicServer(publishing.root) as running:
        yield running


def red_team(url):
    script = PROJECT / "tests/red_team_uni_public_mcp.sh"
    return subprocess.run([script, url], capture_output=True, text=True)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.slow
def test_the_stock_python_client_calls_a_tool_and_is_told_of_the_limit(server, mode):
    async def talk():
        async with Client(server.url, mode=mode) as client:
            assert client.server_info.name == "uni-public-mcp"
            reply = await client.call_tool("get_gate_log", {})
            assert reply.structured_content["result"]["text"] == "row\n"
            with pytest.raises(Exception, match="Too many requests"):
                await client.call_tool("get_health", {})
            assert len((await client.list_tools()).tools) == 8

    asyncio.run(talk())


@pytest.mark.slow
@pytest.mark.needs("npx")
def test_the_inspector_calls_a_tool(server, tmp_path):
    call = ["--transport", "http", "--method", "tools/call", "--tool-name", "get_gate_log"]
    command = [*NPX, INSPECTOR, "mcp-inspector", "--cli", server.url, *call]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["structuredContent"]["result"]["text"] == "row\n"


@pytest.mark.needs("curl")
def test_the_red_team_script_passes(server):
    done = red_team(server.url)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "VERDICT: PASS"), done.stdout


@pytest.mark.needs("curl")
def test_the_red_team_script_fails_a_server_without_a_rate_limit(publishing):
    with PublicServer(publishing.root, "--rate-window", "0") as lax:
        done = red_team(lax.base)
    failed = [line for line in done.stdout.splitlines() if "FAILED" in line]
    assert (done.returncode, failed) == (1, ["| Call again within 5 s | 429 | 200 | FAILED |"])


@pytest.mark.needs("curl")
def test_the_red_team_script_fails_a_server_that_has_nothing_but_404s():
    with LocalServer(lambda handler: handler.send_error(404)) as wrong:
        done = red_team(wrong.url)
    assert done.returncode == 1
    assert "| ok |" not in done.stdout
