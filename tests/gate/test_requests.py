"""A request's life: repeats, decisions, and each way to end without landing."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from control_plane.config.load import Config
from control_plane.server.operator_mcp import build_mcp
from control_plane.server.registry import Kind
from control_plane.server.tools import declare_tools
from tests.support.fidelity import assert_faithful
from tests.support.gate import LAUNCHER, REVIEW, SPEC, new_file, running_gate
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("requests")
TOOLS = declare_tools(Config())


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with running_gate(tmp_path_factory.mktemp("requests")) as gate:
        yield gate


@pytest.fixture
def diff(request):
    return new_file("note.txt", request.node.name)


def test_a_repeat_attaches_to_its_request_and_later_gets_its_outcome(gate, diff):
    arguments, base = gate.arguments(diff) | {"wait_seconds": 0}, gate.repo.head()
    first = gate.call("uni_propose_change", arguments)
    assert (first["evidence_class"], first["data"]["rehearsal"]) == ("pending", None)
    assert set(first["data"]) == {
        "state",
        "request_id",
        "tag",
        "tree",
        "title",
        "branch",
        "rehearsal",
        "merge",
    }
    request_id = first["data"]["request_id"]
    assert gate.file(diff) == request_id, "a retry with a new timestamp"
    gate.repo.commit({"moved.txt": diff})
    assert gate.call("uni_propose_change", arguments)["data"] == first["data"]
    facts = gate.facts(request_id)
    assert (facts["base"], facts["commits_since_base"]) == (base, 1)
    assert facts["summary"] == json.dumps(arguments["evidence_bundle"], sort_keys=True, separators=(",", ":"))
    data = gate.approve(request_id)
    assert_faithful(gate.repo, base, diff, data, "PASS")
    assert gate.call("uni_propose_change", arguments)["data"] == data
    assert "is landed" in gate.propose(diff)["data"]["reason"]
    events = [row["event"] for row in gate.audit() if row.get("request_id") == request_id]
    assert events == ["proposed", "approved", "launched", "sealed", "landed"]


def test_the_same_call_made_at_once_is_one_request(gate, diff):
    arguments = gate.arguments(diff) | {"wait_seconds": 0}
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: gate.call("uni_propose_change", arguments), range(6)))
    assert len({reply["data"]["request_id"] for reply in replies}) == 1


def test_an_open_request_reserves_its_tag_against_other_agents(gate, diff):
    request_id, other = gate.file(diff), gate.add_token("other", "agent")
    assert request_id in gate.propose(diff, other)["data"]["reason"]
    refusal = gate.call("uni_withdraw_change", {"request_id": request_id}, other)
    assert refusal["data"]["failed_field"] == "request_id"
    before = gate.repo.snapshot()
    assert gate.call("uni_withdraw_change", {"request_id": request_id})["data"]["state"] == "withdrawn"
    assert gate.decide(request_id).status_code == 409
    assert gate.file(diff, other) != request_id
    assert gate.repo.snapshot() == before


def test_a_denial_is_final_reaches_the_agent_and_touches_nothing(gate, diff):
    before, arguments = gate.repo.snapshot(), gate.arguments(diff) | {"wait_seconds": 0}
    request_id = gate.call("uni_propose_change", arguments)["data"]["request_id"]
    assert request_id in [each["request_id"] for each in gate.call("approvals_pending")["data"]["pending"]]
    assert gate.decide(request_id, "deny", note="Too ripe.").status_code == 200
    assert gate.decide(request_id).status_code == 409
    assert (
        gate.call("uni_propose_change", arguments)["data"].items()
        >= {
            "state": "denied",
            "request_id": request_id,
            "approved": False,
            "reason": "operator denied",
            "note": "Too ripe.",
        }.items()
    )
    assert gate.file(diff) != request_id, "a new timestamp asks again"
    assert gate.repo.snapshot() == before


def test_only_another_operator_who_names_the_tree_can_approve(gate, diff):
    request_id = gate.file(diff, gate.operator_token)
    second, metrics = gate.add_token("second", "operator"), gate.add_token("scraper", "metrics")
    path = f"/api/proposals/{request_id}"
    for url in (path, f"{path}/texts", "/api/proposals", "/metrics", "/prod-mcp"):
        assert gate.http.get(gate.url + url).status_code == 401
        assert gate.api(url, token="uni_operator_guess").status_code == 401
        assert gate.api(url, token=metrics if url == "/prod-mcp" else gate.agent_token).status_code == 403
    assert gate.http.post(f"{gate.url}{path}/decision", json={}).status_code == 401
    for token in (gate.agent_token, metrics, gate.operator_token):
        assert gate.decide(request_id, token=token).status_code == 403
    for tree in (None, "", gate.repo.git("rev-parse", "HEAD^{tree}")):
        assert gate.decide(request_id, token=second, tree=tree).status_code == 409
    assert gate.decide(request_id, "maybe", token=second).status_code == 400
    assert gate.api("/api/proposals/ffffffffffff").status_code == 404
    assert gate.facts(request_id)["state"] == "pending"
    assert gate.decide(request_id, token=second).status_code == 200
    assert "`second`" in gate.repo.read(gate.outcome(request_id)["receipt_path"])
    gate.cli("token", "revoke", "second")
    assert gate.api(path, token=second).status_code == 401


def test_a_foreign_host_or_origin_is_turned_away(gate):
    token = {"Authorization": f"Bearer {gate.operator_token}"}
    for headers, status in (({"Host": "rebound.example"}, 421), ({"Origin": "https://other.example"}, 403)):
        response = gate.http.get(f"{gate.url}/api/proposals", headers=token | headers)
        assert (response.status_code, "allowed_hosts" in response.text) == (status, True)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_waiting_call_sends_progress_and_gets_the_outcome(gate, diff, mode):
    messages = []

    async def on_progress(progress, total, message):
        messages.append(message)
        if len(messages) == 1:
            await asyncio.to_thread(gate.decide, message.split()[1])

    async def call():
        async with gate.session(mode=mode) as client:
            return await client.call_tool(
                "uni_propose_change", gate.arguments(diff), progress_callback=on_progress
            )

    assert asyncio.run(call()).structured_content["data"]["verdict"] == "PASS"
    assert "waits for the operator" in messages[0]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_that_cancels_changes_nothing(gate, diff, mode):
    async def call_and_cancel():
        filed = asyncio.Queue()
        async with gate.session(mode=mode) as client:
            waiting = asyncio.create_task(
                client.call_tool(
                    "uni_propose_change", gate.arguments(diff), progress_callback=lambda *a: filed.put(a[2])
                )
            )
            message = await filed.get()
            waiting.cancel()
        return message.split()[1]

    assert gate.approve(asyncio.run(call_and_cancel()))["verdict"] == "PASS"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda repo: repo.git("commit", "--amend", "--allow-empty", "-m", "Rewritten"), "ancestor"),
        (lambda repo: repo.commit({SPEC: "# Other\n"}), "spec"),
        (lambda repo: repo.commit({LAUNCHER: "true\n"}), "launcher"),
        (lambda repo: repo.commit({REVIEW: None}), "review"),
        (lambda repo: repo.write({REVIEW: "---\nverdict: REJECT\n---\n"}), "review"),
    ],
)
def test_a_request_whose_grounds_changed_says_so_and_turns_stale_at_its_approval(gate, diff, change, cause):
    request_id, head = gate.file(diff), gate.repo.head()
    change(gate.repo)
    before, data = gate.repo.snapshot(), gate.outcome(request_id, 0)
    assert (data["state"], cause in data["reason"]) == ("pending", True)
    assert cause in gate.cli("pending").stdout
    data = gate.approve(request_id)
    assert (data["state"], cause in data["reason"]) == ("stale", True)
    assert gate.repo.snapshot() == before
    gate.repo.git("reset", "--hard", head)


def test_a_request_expires_and_an_agent_has_only_so_many(open_gate):
    gate = open_gate(env={"UNI_GATE_REQUESTS__MAX_PENDING_PER_AGENT": "1"})
    first = gate.file()
    assert "limit of 1" in gate.propose(new_file("more"))["data"]["reason"]
    gate.decide(first, "deny")
    gate.stop()
    gate.env["UNI_GATE_REQUESTS__EXPIRE_HOURS"] = "0.0001"
    before = gate.repo.snapshot()
    request_id = gate.start().propose()["data"]["request_id"]  # It may have expired by the reply.
    eventually(lambda: gate.facts(request_id)["state"] == "expired")
    assert gate.decide(request_id).status_code == 409
    assert gate.repo.snapshot() == before


def test_the_server_offers_exactly_the_contract_s_tools(gate):
    async def listed():
        async with gate.session() as client:
            return client.server_info.name, (await client.list_tools()).tools

    name, tools = asyncio.run(listed())
    assert name == "uni-production-mcp"
    assert {tool.name for tool in tools if not tool.annotations.read_only_hint} == {
        "uni_propose_change",
        "uni_withdraw_change",
    }
    assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {
        "uni_check_change",
        "uni_repo_status",
        "approvals_pending",
        "approvals_status",
        "uni_read_change",
        "uni_self_audit",
    }
    audit = gate.call("uni_self_audit")["data"]["gate"]
    assert (audit["head"], audit["public_key"]) == (gate.repo.head(), gate.public_key.read_text())


@pytest.mark.parametrize(
    "flaw", [{"kind": None}, {"help": ""}, {"kind": Kind.UNGATED}, {"name": TOOLS[1].name}]
)
def test_the_server_refuses_to_build_on_an_unsafe_declaration(flaw):
    gate = SimpleNamespace(config=Config())
    build_mcp(gate, TOOLS)
    with pytest.raises(RuntimeError):
        build_mcp(gate, [replace(TOOLS[0], **flaw), *TOOLS[1:]])
