"""Requests shaped as real clients send them, `connect`'s settings, and a real mcp-remote."""

import asyncio
import json
import subprocess
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from control_plane.publishing.folder import start_folder
from tests.public.rig import MCP_HEADERS, NPX, PublicServer
from tests.support.flow import FlowGate
from tests.support.gate import new_file, running_gate

NEWEST = "2026-07-28"
REVISIONS = {"claude-code": NEWEST, "codex": "2025-06-18", "gemini": "2025-11-25"}
USER_AGENTS = {
    "claude-code": "claude-code/2.1.358 (sdk-cli)",
    "codex": "codex-mcp-client/0.177.4",
    "gemini": "node",
}
ADVICE = "Put a token from `uni-gate token add NAME --role agent` in UNI_GATE_AGENT_TOKEN"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with running_gate(tmp_path_factory.mktemp("clients"), kind=FlowGate) as gate:
        yield gate


def settings(gate, client):
    return json.loads(gate.cli("connect", client, "--json").stdout)["settings"]


def post(gate, client, token, method, **params):
    revision, headers = (
        REVISIONS[client],
        MCP_HEADERS | ({"Authorization": f"Bearer {token}"} if token else {}),
    )
    headers |= {"User-Agent": USER_AGENTS[client]}
    if revision == NEWEST:
        about = {"protocolVersion": revision, "clientCapabilities": {"roots": {"listChanged": True}}}
        params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in about.items()}
        headers |= {"Mcp-Method": method} | ({"Mcp-Name": params["name"]} if "name" in params else {})
    elif method != "initialize":
        params["_meta"] = {"progressToken": 1 if client == "codex" else "a-uuid"}
    if method != "initialize":
        headers["Mcp-Protocol-Version"] = revision
    body = {
        "jsonrpc": "2.0",
        "id": "probe-1" if revision == NEWEST else 0,
        "method": method,
        "params": params,
    }
    response = gate.http.post(f"{gate.url}/prod-mcp", json=body, headers=headers)
    message = json.loads(response.text.strip().splitlines()[-1].removeprefix("data: "))
    assert message["id"] == body["id"]
    return response, message


def greet(gate, client, token):
    if REVISIONS[client] == NEWEST:
        return post(gate, client, token, "server/discover")
    hello = {"protocolVersion": REVISIONS[client], "clientInfo": {"name": client, "version": "1"}}
    return post(gate, client, token, "initialize", capabilities={}, **hello)


def call(gate, client, name, **arguments):
    _, message = post(gate, client, gate.agent_token, "tools/call", name=name, arguments=arguments)
    return message["result"]["structuredContent"]


@pytest.mark.parametrize("client", REVISIONS)
def test_a_client_s_requests_file_a_change(gate, client):
    assert "uni_repo_status" in greet(gate, client, gate.agent_token)[1]["result"]["instructions"]
    for kind in ("prompts", "resources", "tools"):
        assert kind in post(gate, client, gate.agent_token, f"{kind}/list")[1]["result"]
    own = {"wait_for_previous": True} if client == "gemini" else {}
    assert call(gate, client, "uni_repo_status", **own)["ok"]
    filed = call(gate, client, "uni_submit_change", diff=new_file(client), title="Add", wait_seconds=0, **own)
    assert filed["data"]["state"] == "pending"


def test_any_argument_but_gemini_s_own_is_refused_by_name(gate):
    reply = call(gate, "gemini", "approvals_status", request_id="a", wait_for_previous=False, wait_secs=1)
    assert reply["data"] == {"reason": "The argument wait_secs is unknown.", "failed_field": "wait_secs"}
    assert "wait_seconds" in reply["how_to_fix"]


def test_the_public_server_too_ignores_only_gemini_s_argument(tmp_path):
    start_folder(tmp_path)
    with PublicServer(tmp_path) as server:
        assert server.call("list_evidence_bundles", wait_for_previous=True)["result"]["bundles"] == []
        refused = server.call("list_evidence_bundles", wait_for_previous=True, limt=1)["result"]
    assert refused == {"reason": "The argument 'limt' is unknown. list_evidence_bundles takes cursor, limit."}


@pytest.mark.parametrize("client", REVISIONS)
@pytest.mark.parametrize("token", [None, "uni_agent_wrong", "${UNI_GATE_AGENT_TOKEN}"])
def test_a_bad_token_is_explained_and_is_no_call_to_sign_in(gate, client, token):
    before = gate.api("/api/proposals").json()["proposals"]
    submit = {"name": "uni_submit_change", "arguments": {"diff": new_file("stranger"), "title": "Add"}}
    for response, message in (greet(gate, client, token), post(gate, client, token, "tools/call", **submit)):
        assert (response.status_code, "www-authenticate" in response.headers) == (400, False)
        assert ADVICE in message["error"]["message"]
    assert len(gate.api("/api/proposals").json()["proposals"]) == len(before)


def test_a_token_of_the_wrong_role_is_explained(gate):
    response, message = greet(gate, "codex", gate.add_token("scraper", "metrics"))
    assert (response.status_code, "the role metrics" in message["error"]["message"]) == (400, True)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[1]",
        b"\xff",
        b'{"id": true}',
        b'{"id": "\\ud800"}',
        b"[" * 60_000,
        b'{"id": 1}' + b" " * 70_000,
    ],
    ids=range(7),
)
def test_a_stranger_s_odd_or_large_body_gets_the_same_advice_without_an_id(gate, body):
    response = gate.http.post(f"{gate.url}/prod-mcp", content=body, headers={"User-Agent": "undici"})
    assert (response.status_code, response.json()["id"], ADVICE in response.text) == (400, None, True)


def test_any_other_caller_with_a_bad_token_gets_401_and_the_reason(gate):
    response = gate.http.post(f"{gate.url}/prod-mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
    assert (response.status_code, "Authorization: Bearer" in response.json()["how_to_fix"]) == (401, True)
    wrong = {"UNI_GATE_AGENT_TOKEN": "wrong"}
    assert "unknown or revoked" in gate.cli("propose", "-", stdin=new_file("x"), env=wrong, status=1).stderr


@pytest.mark.parametrize("client", ["claude-code", "gemini"])
def test_the_shell_hands_a_client_the_token_s_name_and_not_the_token(gate, client):
    words = subprocess.check_output(
        f"printf '%s\\n' {settings(gate, client)}", shell=True, env=gate.env, text=True
    )
    assert words.splitlines()[-3:] == [
        f"{gate.url}/prod-mcp",
        "--header",
        "Authorization: Bearer ${UNI_GATE_AGENT_TOKEN}",
    ]


def test_codex_is_given_room_for_a_full_page_of_each_paged_tool(gate):
    tools = post(gate, "codex", gate.agent_token, "tools/list")[1]["result"]["tools"]
    paged = {tool["name"] for tool in tools if "offset" in tool["inputSchema"]["properties"]}
    given = tomllib.loads(settings(gate, "codex"))["mcp_servers"]["uni-gate"]["tools"]
    assert given == {name: {"output_token_limit": 10_000} for name in paged}


@pytest.fixture(scope="module")
def bridge(gate):
    """The command line that `connect stdio` gives, and a PATH with that version of mcp-remote."""
    server = json.loads(settings(gate, "stdio"))["mcpServers"]["uni-gate"]
    yes, package, *words = server["args"]
    assert (server["command"], yes) == ("npx", "-y")
    path = subprocess.check_output([*NPX, package, "--call", "printenv PATH"], text=True, cwd=gate.folder)
    return words, {"PATH": path.strip(), "HOME": str(gate.folder)}


@pytest.mark.slow
@pytest.mark.needs("npx")
def test_mcp_remote_files_a_change_with_connect_s_settings(gate, bridge):
    words, env = bridge
    server = StdioServerParameters(
        command="mcp-remote", args=words, env=env | {"UNI_GATE_AGENT_TOKEN": gate.agent_token}
    )

    async def submit():
        async with Client(server, mode="legacy") as client:
            arguments = {"diff": new_file("bridged"), "title": "Add", "wait_seconds": 0}
            return (await client.call_tool("uni_submit_change", arguments)).structured_content["data"]

    assert gate.facts(asyncio.run(submit())["request_id"])["proposer"] == "agent"


@pytest.mark.slow
@pytest.mark.needs("npx")
def test_mcp_remote_explains_a_missing_token_and_looks_for_no_oauth(bridge):
    words, env = bridge
    done = subprocess.run(["mcp-remote", *words], env=env, input="", capture_output=True, text=True)
    assert (done.returncode, ADVICE in done.stderr, "Discovering OAuth" in done.stderr) == (1, True, False), (
        done.stderr
    )
