"""What a request may cost the gate: room, memory, and time on the event loop."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.benchmarks.workload import megabytes
from tests.support.altered_server import refusing_to_block_the_loop
from tests.support.gate import new_file

MIB = 1 << 20


def large_file():
    return "first\nsecond\n" + "".join(f"{random.Random(n).randbytes(5000).hex()}\n" for n in range(2000))


def edit(number):
    return f"--- a/large\n+++ b/large\n@@ -1,2 +1,2 @@\n-first\n+edit {number}\n second\n"


@pytest.mark.slow
def test_storage_follows_the_diff_and_memory_does_not_follow_the_callers(open_gate):
    gate = open_gate({"large": large_file()}, env={"UNI_GATE_SANDBOX__SPARES": "0"})
    ids = [gate.file(edit(number)) for number in range(4)]
    after_one_at_a_time = megabytes(gate, "VmHWM")
    with ThreadPoolExecutor(12) as pool:
        assert all(
            pool.map(lambda n: gate.call("uni_check_change", gate.arguments(edit(n)))["ok"], range(9, 21))
        )
    assert megabytes(gate, "VmHWM") < after_one_at_a_time + 150
    gate.call("uni_withdraw_change", {"request_id": ids[0]})
    for request_id in ids[:2]:
        assert "+edit " in gate.api(f"/api/proposals/{request_id}/texts").json()["diff"]
    assert gate.approve(ids[1])["verdict"] == "PASS"
    gate.verify()
    assert sum(path.stat().st_size for path in gate.state.glob("state.sqlite3*")) < 2 * MIB


def test_a_diff_may_name_only_so_much(open_gate):
    gate = open_gate(
        {"large": "first\nsecond\n" + "x\n" * 1000}, env={"UNI_GATE_DIFF__MAX_TOUCHED_BYTES": "2000"}
    )
    assert "diff.max_touched_bytes" in gate.propose(edit(1))["how_to_fix"]


def test_each_agent_has_a_daily_allowance(open_gate):
    gate = open_gate(env={"UNI_GATE_REQUESTS__MAX_DAILY_MIB_PER_AGENT": "1"})
    gate.call("uni_withdraw_change", {"request_id": gate.file(new_file("large", "x" * MIB))})
    reply = gate.propose()
    assert ("allowance of 1 MiB" in reply["data"]["reason"], "audit_id" in reply) == (True, False)
    gate.file(token=gate.add_token("other", "agent"))


def test_nothing_waits_for_the_database_or_git_on_the_event_loop(open_gate):
    gate = open_gate()
    gate.stop()
    request_id = gate.start(refusing_to_block_the_loop()).land()["request_id"]
    for tool in ("uni_repo_status", "approvals_pending", "uni_self_audit"):
        assert gate.call(tool)["ok"]
    assert gate.call("uni_check_change", gate.arguments(new_file("a")))["ok"]
    assert gate.propose("")["data"]["failed_field"] == "diff"
    gate.call("uni_withdraw_change", {"request_id": gate.file(new_file("b"))})
    gate.http.post(f"{gate.url}/sign-in", json={"token": gate.operator_token}, headers={"Origin": gate.url})
    for path in (
        "/api/proposals",
        f"/api/proposals/{request_id}/texts",
        "/metrics",
        "/",
        f"/requests/{request_id}",
    ):
        gate.api(path).raise_for_status()
    assert "on the event loop" not in gate.log.read_text()
