"""Runs before the decision: when they happen, whose turn it is, and what becomes of them."""

import itertools

from tests.support.gate import LAUNCHER, new_file
from tests.support.sandboxes import processes_with, unique_sleep
from tests.support.waiting import eventually

# A change says how long its run takes.
NAPPING = {LAUNCHER: "head -c 16 /dev/urandom | od -An -tx1\ntest ! -e nap || sleep $(cat nap)\n"}
ONE_SANDBOX = {"UNI_GATE_SANDBOX__PARALLEL": "1"}


def start_a_nap(gate, **more):
    nap = unique_sleep()
    request_id = gate.add("nap", nap, **more)
    eventually(lambda: processes_with(nap))
    return request_id, nap


def test_the_rehearsal_is_the_landing_s_run_and_writes_nothing(open_flow):
    gate = open_flow(NAPPING)
    before, request_id = gate.repo.snapshot(), gate.add("a")
    assert gate.rehearsal(request_id)["verdict"] == "PASS"
    assert gate.repo.snapshot() == before
    rehearsed = gate.read(request_id, "stdout")
    gate.stop()
    assert gate.start().approve(request_id)["output_tail"] == rehearsed
    assert "before the approval" in gate.read(request_id, "receipt")


def test_a_rehearsal_under_other_settings_is_not_the_landing_s_run(open_flow):
    gate = open_flow(NAPPING)
    gate.rehearsal(request_id := gate.add("a"))
    rehearsed = gate.read(request_id, "stdout")
    gate.stop()
    gate.env["UNI_GATE_LAUNCHER__MEMORY_MIB"] = "512"
    assert gate.start().approve(request_id)["output_tail"] != rehearsed
    assert "before the approval" not in gate.read(request_id, "receipt")


def test_only_an_operator_gets_another_run_of_a_tree_and_the_receipt_lists_both(open_flow):
    gate = open_flow(NAPPING)
    gate.rehearsal(first := gate.add("a"))
    once = gate.read(first, "stdout")
    gate.call("uni_withdraw_change", {"request_id": first})
    gate.rehearsal(second := gate.submit(new_file("a"), "Another title"))
    assert gate.read(second, "stdout") == once
    assert "PASS" in gate.cli("rerun", second).stdout
    twice = gate.read(second, "stdout")
    assert gate.approve(second)["output_tail"] == twice != once
    assert [run.cause for run in gate.signed("refs/uni/evidence^").earlier_runs] == ["repeated"]
    assert gate.repo.raw("show", "refs/uni/evidence^:stdout.1").decode() == once
    assert "already landed" in gate.cli("rerun", second, status=1).stderr
    gate.verify()


def test_with_rehearsals_off_nothing_runs_before_the_approval(open_flow):
    gate = open_flow(NAPPING, env=ONE_SANDBOX | {"UNI_GATE_BRANCH__REHEARSE": "false"})
    nap = unique_sleep()
    request_id = gate.add("nap", nap)
    gate.merge(new_file("later"))
    assert "Nothing runs before" in gate.cli("rerun", request_id, status=1).stderr
    assert (gate.facts(request_id)["rehearsal"], processes_with(nap)) == (None, [])
    gate.decide(request_id)
    eventually(lambda: processes_with(nap))
    gate.kill()


def test_withdrawing_superseding_or_denying_stops_the_run(open_flow):
    gate = open_flow(NAPPING)
    for end in (
        lambda request_id: gate.call("uni_withdraw_change", {"request_id": request_id}),
        lambda request_id: gate.add("a", supersedes=request_id),
        lambda request_id: gate.decide(request_id, "deny"),
    ):
        request_id, nap = start_a_nap(gate)
        assert gate.facts(request_id)["rehearsal"]["state"] == "running"
        end(request_id)
        eventually(lambda nap=nap: not processes_with(nap))


def test_a_flood_starves_no_other_agent_and_no_approval(open_flow):
    gate = open_flow(NAPPING, env=ONE_SANDBOX)
    running, _ = start_a_nap(gate)
    flood = [gate.add("nap", unique_sleep()) for _ in range(4)]
    modest = gate.add("a", token=gate.add_token("modest", "agent"))
    assert {gate.facts(each)["rehearsal"]["state"] for each in (*flood, modest)} == {"waiting"}
    gate.call("uni_withdraw_change", {"request_id": running})
    assert gate.rehearsal(modest)["verdict"] == "PASS"
    eventually(lambda: gate.facts(flood[0])["rehearsal"]["state"] == "running")
    gate.merge(new_file("approved"))
    states = [gate.facts(each)["rehearsal"]["state"] for each in flood]
    assert [state for state, _ in itertools.groupby(states)] == ["running", "waiting"]


def test_a_rehearsal_that_a_stop_cut_short_runs_again_at_the_next_start(open_flow):
    gate = open_flow(NAPPING)
    request_id, nap = start_a_nap(gate)
    gate.stop()
    eventually(lambda: not processes_with(nap))
    gate.start()
    eventually(lambda: processes_with(nap))
    assert gate.facts(request_id)["rehearsal"]["state"] == "running"
