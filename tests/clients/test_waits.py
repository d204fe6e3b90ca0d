"""No call waits longer than an agent's program does, and the agent is told how to go on."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from control_plane.config.load import Config
from control_plane.server import arguments
from tests.support.gate import EDIT, new_file
from tests.support.waiting import eventually


@pytest.fixture
def gate(open_flow):
    return open_flow(env={"UNI_GATE_SERVER__MAX_WAIT_SECONDS": "0.2"})


def test_the_default_and_longest_waits_are_under_a_minute():
    waiting = (arguments.ProposeArguments, arguments.SubmitArguments, arguments.StatusArguments)
    defaults = [each.model_fields["wait_seconds"].default for each in waiting]
    assert max(defaults) <= Config().server.max_wait_seconds < 60


def test_a_long_wait_is_cut_short_with_the_way_to_go_on(gate):
    gate.client_headers = {"User-Agent": "node"}
    sent = gate.send(EDIT, wait_seconds=3600)
    about = {"request_id": sent["data"]["request_id"], "wait_seconds": 3600}
    for reply in (sent, gate.call("approvals_status", about)):
        assert reply["data"]["state"] == "pending"
        assert "Call approvals_status with this request_id and wait_seconds" in reply["how_to_fix"]


def test_any_other_caller_waits_as_long_as_it_asked_to(gate):
    def propose(name, wait, status):
        command = ["propose", "-", "--title", "Add", "--wait", wait, "--json"]
        return json.loads(gate.cli(*command, stdin=new_file(name), status=status).stdout)

    with ThreadPoolExecutor() as pool:
        patient = pool.submit(propose, "patient", 250, 0)
        (waiting,) = eventually(lambda: gate.call("approvals_pending")["data"]["pending"])
        # This one's wait began later, so by its end the first has outlasted the limit.
        assert propose("brief", 2, 3)["data"]["state"] == "pending"
        gate.decide(waiting["request_id"]).raise_for_status()
        reply = patient.result()
    assert (reply["tool"], reply["data"]["merge"]["state"]) == ("uni_submit_change", "merged")
    assert reply["audit_id"]
