"""A landing that goes wrong ends with a reason, and leaves nothing out of the audit log."""

import time

import pytest

from tests.support import altered_server
from tests.support.gate import LAUNCHER, SPEC, new_file
from tests.support.waiting import eventually


def restarted(gate, command):
    gate.stop()
    return gate.start(command)


def test_a_request_that_turns_stale_during_its_run_does_not_land_and_its_run_is_audited(open_gate):
    gate = open_gate({LAUNCHER: "exit 3\n"})
    hold = gate.folder / "hold"
    hold.touch()
    request_id = restarted(gate, altered_server.waiting_after("runs.runner.Runner.run", hold)).file()
    gate.decide(request_id)
    eventually(lambda: gate.facts(request_id)["stage"] == "running the launcher")
    gate.repo.commit({SPEC: "# Easier\n"})
    hold.unlink()
    assert gate.outcome(request_id)["state"] == "stale"
    assert gate.repo.git("tag") == ""
    assert (gate.audit()[-1]["event"], gate.audit()[-1]["exit_code"]) == ("stale", 3)


@pytest.mark.parametrize("target", ["runs.runner.Runner.run", "gate.lander.seal"])
def test_an_unexpected_exception_ends_the_request_with_a_reason_and_an_alert(open_gate, target):
    gate = restarted(open_gate(), altered_server.raising(target))
    data = gate.approve(gate.file())
    assert (data["state"], "ZeroDivisionError" in data["reason"]) == ("error", True)
    assert 'uni_gate_unlanded_total{state="error"} 1.0' in gate.api("/metrics").text
    assert "landing_failed" in gate.log.read_text()
    assert gate.land(new_file("next"))["verdict"] == "PASS"


def test_an_unexpected_exception_after_the_journal_still_lands(open_gate):
    gate = restarted(open_gate(), altered_server.raising("git.repository.Repository.move_refs"))
    assert gate.land()["verdict"] == "PASS"
    gate.verify()


def test_a_file_that_the_sandbox_holds_with_other_bytes_stops_the_landing(open_gate):
    gate = restarted(open_gate(), altered_server.misreporting_files())
    data = gate.approve(gate.file())
    assert (data["state"], "did not hold the approved bytes" in data["reason"]) == ("error", True)


def test_a_decision_is_refused_once_the_request_is_due_even_if_nothing_has_noticed(open_gate):
    gate = open_gate(env={"UNI_GATE_REQUESTS__EXPIRE_HOURS": "0.0001"})
    restarted(gate, altered_server.doing_nothing_in("gate.gate.Gate._review_waiting"))
    checked = gate.call("uni_check_change", gate.arguments())["data"]
    request_id = gate.propose()["data"]["request_id"]
    time.sleep(0.4)
    refused = gate.api(
        f"/api/proposals/{request_id}/decision", {"decision": "approve", "tree": checked["tree"]}
    )
    assert (refused.status_code, "expired" in refused.text) == (409, True)


def test_the_signed_command_is_the_one_that_ran_even_if_the_config_changed_meanwhile(open_gate):
    gate = open_gate({LAUNCHER: 'echo "$ASKED"\n'})
    request_id = gate.file()
    gate.stop()
    gate.env["UNI_GATE_LAUNCHER__COMMANDS"] = '{"*.sh": ["env", "ASKED=--deselect /work/tests/slow/", "sh"]}'
    data = gate.start().approve(request_id)
    assert data["output_tail"] == "--deselect /work/tests/slow/\n"
    assert f"`env 'ASKED=--deselect /work/tests/slow/' sh ./{LAUNCHER}`" in gate.repo.read(
        data["receipt_path"]
    )
