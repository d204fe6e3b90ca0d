"""A proof takes only what is idle, and only so long."""

import json

from tests.support.gate import LAUNCHER, new_file
from tests.support.proving import proof_of, submit_files
from tests.support.sandboxes import processes_with, unique_sleep
from tests.support.waiting import eventually

ONE_SANDBOX = {"UNI_GATE_SANDBOX__PARALLEL": "1"}


def napping_gate(open_flow):
    """Undoing one file of the pair makes its run sleep."""
    nap = unique_sleep()
    launcher = f"if test -e first -a ! -e second; then sleep {nap}; fi\n"
    gate = open_flow(
        {LAUNCHER: launcher}, env=ONE_SANDBOX | {"UNI_GATE_PROOF__LEAST_PATIENCE_SECONDS": "600"}
    )
    request_id = submit_files(gate, {"first": "1\n", "second": "2\n"})
    eventually(lambda: processes_with(nap))
    return gate, request_id, nap


def test_a_rehearsal_stops_a_proof_s_run_which_then_begins_again(open_flow):
    gate, request_id, nap = napping_gate(open_flow)
    stopped, other_nap = processes_with(nap), unique_sleep()
    other = gate.submit(new_file("first", other_nap))  # It sleeps too, and holds the only sandbox.
    eventually(lambda: gate.facts(other)["rehearsal"]["state"] == "running")
    eventually(lambda: set(stopped).isdisjoint(processes_with(nap)))
    assert gate.facts(request_id)["rehearsal"]["proof"]["state"] == "running"
    rehearsing = eventually(lambda: processes_with(nap))
    gate.call("uni_withdraw_change", {"request_id": other})
    eventually(lambda: set(processes_with(nap)) - set(rehearsing))


def test_an_approval_does_not_wait_and_the_landing_says_that_its_proof_was_unfinished(open_flow):
    gate, request_id, nap = napping_gate(open_flow)
    data = gate.approve(request_id)
    signed = gate.signed("refs/uni/evidence^").proof
    assert (signed.finished, signed.compared, signed.unnoticed, signed.not_tried) == (False, True, 1, 1)
    assert data["rehearsal"]["proof"]["summary"].endswith("1 hunk not tried (unfinished)")
    assert "(unfinished)" in gate.read(request_id, "receipt")
    eventually(lambda: not processes_with(nap))
    gate.verify()


def test_what_the_budget_does_not_cover_is_listed_as_not_tried(open_flow):
    nap = unique_sleep()
    launcher = f"if test -e second -a ! -e first; then sleep {nap}; fi\n"
    gate = open_flow({LAUNCHER: launcher}, env={"UNI_GATE_PROOF__BUDGET_SECONDS": "1"})
    proof = proof_of(gate, submit_files(gate, {"first": "1\n", "second": "2\n"}))
    assert [each["path"] for each in proof["not_tried"]] == ["first", "second"]
    assert not proof["unnoticed"] and "budget_seconds" in proof["notes"][-1]
    eventually(lambda: not processes_with(nap))


def test_a_proof_goes_on_after_a_restart_without_repeating_a_run(open_flow):
    gate, request_id, nap = napping_gate(open_flow)
    gate.stop()
    eventually(lambda: not processes_with(nap))
    gate.start()
    eventually(lambda: processes_with(nap))
    runs = json.loads(gate.read(request_id, "proof"))["runs"]
    assert [gate.count_runs(run["tree"]) for run in runs] == [1, 1, 1]


def test_a_test_that_hangs_on_the_base_s_code_is_given_up_as_unsure(open_flow):
    nap = unique_sleep()
    launcher = f"if test -e tests/new -a ! -e fix; then sleep {nap}; fi\n"
    gate = open_flow({LAUNCHER: launcher}, env={"UNI_GATE_PROOF__LEAST_PATIENCE_SECONDS": "1"})
    proof = proof_of(gate, submit_files(gate, {"fix": "1\n", "tests/new": "2\n"}), seconds=100)
    assert proof["turns_green"] == [] and "was stopped" in proof["unsure"][0]["why"]
    eventually(lambda: not processes_with(nap))
