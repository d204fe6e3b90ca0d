"""The real server, with its launchers on the real cluster."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import cluster_env, kubectl
from tests.support.gate import LAUNCHER, new_file, running_gate
from tests.support.waiting import eventually

pytestmark = pytest.mark.kubernetes

WAITING_LAUNCHER = "trap 'exit 0' TERM\necho \"waiting in $(cat mark)\"\nsleep 200 & wait\n"


def gate_on_cluster(folder, launcher):
    env = cluster_env() | {"UNI_GATE_SANDBOX__PARALLEL": "20"}
    return running_gate(folder, {LAUNCHER: launcher}, sandbox="kubernetes", env=env)


def start_waiting(gate):
    """The request's id, and the Job in which its launcher is running."""
    request_id = gate.file(new_file("mark", str(gate.folder)))
    gate.decide(request_id).raise_for_status()
    return request_id, waiting_job(gate)


def waiting_job(gate, other_than=None):
    def find():
        # Other tests' pods come and go meanwhile, so any of these may have no log.
        for name in kubectl("get", "pods", "-o", "name").split():
            job = name.removeprefix("pod/").rpartition("-")[0]
            if job != other_than and f"waiting in {gate.folder}" in kubectl(
                "logs", name, "--limit-bytes=4096", status=None
            ):
                return job
        return None

    return eventually(find, 120)


def test_twenty_approvals_at_once_all_land_in_an_unbroken_chain(tmp_path):
    with gate_on_cluster(tmp_path, "cat number\nexit $(($(cat number) % 2))\n") as gate:
        requests = [gate.file(new_file("number", str(number))) for number in range(20)]
        with ThreadPoolExecutor(20) as pool:
            outcomes = list(pool.map(gate.approve, requests))
        assert [
            (each["state"], each.get("verdict"), each.get("output_tail", "").strip()) for each in outcomes
        ] == [("landed", "FAIL" if number % 2 else "PASS", str(number)) for number in range(20)]
        verified = json.loads(gate.verify("--all", "--json").stdout)["landings"]
        assert sorted(each["tag"] for each in verified) == sorted(each["tag"] for each in outcomes)
        assert "kubernetes" in gate.repo.read(outcomes[0]["receipt_path"])


def test_a_pod_deleted_in_both_runs_lands_nothing(tmp_path):
    with gate_on_cluster(tmp_path, WAITING_LAUNCHER) as gate:
        before = gate.repo.snapshot()
        request_id, job = start_waiting(gate)
        kubectl("delete", "pod", "-l", f"job-name={job}", "--wait=false")
        kubectl("delete", "pod", "-l", f"job-name={waiting_job(gate, other_than=job)}", "--wait=false")
        outcome = gate.outcome(request_id)
        assert (outcome["state"], outcome.get("verdict")) == ("error", None)
        assert "deleted" in outcome["reason"]
        assert gate.repo.snapshot() == before


def test_a_restart_sweeps_the_job_that_a_killed_server_left(tmp_path):
    with gate_on_cluster(tmp_path, WAITING_LAUNCHER) as gate:
        _, job = start_waiting(gate)
        gate.kill()
        assert job in kubectl("get", "jobs")
        gate.env["UNI_GATE_LAUNCHER__TIMEOUT_SECONDS"] = "1"  # For the launcher's second run.
        gate.start()
        eventually(lambda: job not in kubectl("get", "jobs"))
