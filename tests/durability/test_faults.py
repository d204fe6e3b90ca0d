"""Races, signals, full disks and lost parts."""

import asyncio
import json
import random
import sqlite3
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from tests.support.fidelity import DEPLOYED_STATE
from tests.support.gate import BASE_FILES, LAUNCHER, new_file, running_gate
from tests.support.repos import Repo
from tests.support.waiting import eventually


@pytest.mark.slow
def test_100_proposals_with_racing_decisions_and_a_moving_head_get_one_outcome_each(open_gate):
    gate, chance = open_gate(), random.Random(4)
    agents = [gate.add_token(f"agent-{number}", "agent") for number in range(5)]
    operators = [gate.operator_token, gate.add_token("second", "operator")]

    async def propose_twenty(token, filed):
        async with gate.session(token) as client:
            for number in range(20):
                data = {"failed_field": "evidence_bundle.git_head_sha"}
                while data.get("failed_field") == "evidence_bundle.git_head_sha":
                    arguments = gate.arguments(new_file(f"{agents.index(token)}-{number}")) | {
                        "wait_seconds": 0
                    }
                    data = (await client.call_tool("uni_propose_change", arguments)).structured_content[
                        "data"
                    ]
                filed(data["request_id"])

    with (
        ThreadPoolExecutor(6) as deciders,
        ThreadPoolExecutor(1) as committer,
        ThreadPoolExecutor(5) as proposers,
    ):
        races, commits = {}, []

        def race(request_id):
            decisions = chance.sample(["approve", "approve", "deny"], 3)
            races[request_id] = [
                (each, deciders.submit(gate.decide, request_id, each, chance.choice(operators)))
                for each in decisions
            ]
            if len(races) % 10 == 0:
                commits.append(committer.submit(gate.repo.commit, {"moving": request_id}))

        list(proposers.map(lambda token: asyncio.run(propose_twenty(token, race)), agents))
    assert len({commit.result() for commit in commits}) >= 5
    outcomes = Counter()
    for request_id, attempts in races.items():
        assert sorted(future.result().status_code for _, future in attempts) == [200, 409, 409]
        (winner,) = [decision for decision, future in attempts if future.result().status_code == 200]
        state = gate.api(f"/api/proposals/{request_id}?wait_seconds=100").json()["state"]
        assert state == {"approve": "landed", "deny": "denied"}[winner]
        outcomes[state] += 1
    assert outcomes.total() == 100
    assert f"Verified {outcomes['landed']} landings" in gate.verify().stdout
    assert gate.repo.read(DEPLOYED_STATE).count("| `uni-authored/") == outcomes["landed"]
    assert Counter(row["event"] for row in gate.audit()) >= outcomes
    assert gate.repo.git("fsck", "--strict") == ""


def start_slow_landing(gate):
    request_id = gate.file()
    gate.decide(request_id)
    eventually(lambda: gate.facts(request_id)["stage"] == "running the launcher")
    return request_id


def test_sigterm_finishes_the_running_landing_and_keeps_pending_requests(open_gate):
    gate = open_gate({LAUNCHER: "sleep 2\n"})
    waiting, running = gate.file(new_file("waiting")), start_slow_landing(gate)
    assert "already running" in gate.cli("serve", "--port", 0, status=1).stderr
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(gate.api, f"/api/proposals/{running}?wait_seconds=100")
        gate.stop()
    assert outcome.result().json()["verdict"] == "PASS"
    gate.verify()
    assert gate.start().facts(waiting)["state"] == "pending"


def test_landings_past_the_limit_queue_and_outlast_a_stop(open_gate):
    gate = open_gate({LAUNCHER: "test -e quick || sleep 3\n"}, env={"UNI_GATE_SANDBOX__PARALLEL": "1"})
    queued, running = gate.file(new_file("quick")), start_slow_landing(gate)
    gate.decide(queued)
    gate.stop()
    gate.start()
    assert [gate.outcome(each)["verdict"] for each in (running, queued)] == ["PASS", "PASS"]
    events = [
        (row["request_id"], row["event"]) for row in gate.audit() if row["event"] in ("launched", "landed")
    ]
    assert events == [(each, event) for each in (running, queued) for event in ("launched", "landed")]


def test_a_second_signal_interrupts_the_launcher_which_later_runs_again_on_the_record(open_gate):
    gate = open_gate({LAUNCHER: 'sleep "$NAP"\n'}, env={"UNI_GATE_LAUNCHER__ENV": '{"NAP": "200"}'})
    request_id = start_slow_landing(gate)
    gate.process.terminate()
    eventually(lambda: "draining" in gate.log.read_text())
    gate.stop()
    assert gate.repo.git("tag") == ""
    gate.env["UNI_GATE_LAUNCHER__ENV"] = '{"NAP": "0"}'
    assert "| Attempts | 2 " in gate.repo.read(gate.start().outcome(request_id)["receipt_path"])


def test_a_tag_taken_meanwhile_lands_nothing(open_gate):
    gate = open_gate()
    gate.land()
    taken = gate.file(new_file("taken"))
    gate.repo.git("tag", gate.facts(taken)["tag"])
    before = gate.repo.snapshot()
    assert "made by someone else" in gate.facts(taken)["reason"]
    assert "made by someone else" in gate.approve(taken)["reason"]
    assert gate.repo.snapshot() == before


@pytest.mark.docker
def test_a_vanished_engine_is_an_error_and_the_change_can_be_asked_for_again(open_gate, tmp_path):
    gate = open_gate(sandbox="docker")
    request_id, env, before = gate.file(), gate.env, gate.repo.snapshot()
    gate.stop()
    gate.env = env | {"DOCKER_HOST": f"unix://{tmp_path}/gone.sock"}
    data = gate.start().approve(request_id)
    assert (data["state"], "engine" in data["reason"]) == ("error", True)
    assert gate.repo.snapshot() == before
    assert "uni_gate_sandbox_faults_total 1.0" in gate.api("/metrics").text
    gate.stop()
    gate.env = env
    assert gate.start().land()["verdict"] == "PASS"


@contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "small", folder], check=True)
    try:
        yield folder / "filler"
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(path):
    with suppress(OSError):
        path.write_bytes(bytes(17 << 20))


@pytest.mark.root
def test_a_full_repository_disk_holds_a_landing_up_and_loses_nothing(tmp_path):
    with (
        small_disk(tmp_path / "disk") as filler,
        running_gate(tmp_path, repo=Repo.create(tmp_path / "disk/repo", BASE_FILES)) as gate,
    ):
        request_id = gate.file()
        fill(filler)
        gate.decide(request_id)
        assert "space" in eventually(lambda: gate.facts(request_id)["reason"])
        assert gate.outcome(request_id, 0)["state"] == "landing"
        filler.unlink()
        assert gate.outcome(request_id)["verdict"] == "PASS"
        gate.verify()


@pytest.mark.root
def test_a_full_state_disk_refuses_to_decide_and_loses_nothing(tmp_path):
    with small_disk(tmp_path / "state") as filler, running_gate(tmp_path) as gate:
        request_id = gate.file()
        fill(filler)
        refused = gate.decide(request_id)
        assert (refused.status_code, "full" in refused.json()["reason"]) == (503, True)
        reply = gate.propose(new_file("more"))
        assert (reply["data"].get("state"), "space" in json.dumps(reply)) == ("error", True)
        filler.unlink()
        assert gate.approve(request_id)["verdict"] == "PASS"
        assert gate.audit()[-1]["event"] == "landed"


def edit_database(gate, script):
    with closing(sqlite3.connect(gate.state / "state.sqlite3")) as database:
        database.executescript(script)


def test_if_the_audit_row_cannot_be_written_the_action_does_not_happen(open_gate):
    gate = open_gate()
    request_id = gate.file()
    edit_database(gate, "CREATE TRIGGER jam BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'jammed'); END")
    assert gate.decide(request_id).status_code == 503
    assert gate.propose(new_file("more"))["ok"] is False
    gate.cli("token", "add", "new", "--role", "operator", status=1)
    assert [each["state"] for each in gate.api("/api/proposals").json()["proposals"]] == ["pending"]
    assert "new" not in gate.cli("token", "list").stdout


def test_the_audit_export_finds_an_altered_or_missing_row(open_gate):
    gate = open_gate()
    gate.land()
    gate.stop()
    for script, problem in [
        ("DELETE FROM audit WHERE id = 7", "row 7 is missing"),
        ("UPDATE audit SET entry = replace(entry, 'operator', 'somebody') WHERE id = 4", "row 4 was altered"),
        (
            "UPDATE audit SET (entry, hash) = (SELECT entry, hash FROM audit WHERE id = 1) WHERE id = 3",
            "row 3 does not follow",
        ),
        ("DELETE FROM audit WHERE id = 2", "row 2 is missing"),
    ]:
        edit_database(gate, script)
        assert problem in gate.cli("audit", status=1).stderr
