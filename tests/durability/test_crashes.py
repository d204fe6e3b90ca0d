"""SIGKILL at each boundary of a landing, and at random."""

import json
import os
import random
import signal
import threading
import time
from contextlib import suppress

import httpx2
import pytest

from tests.effort import sampled
from tests.support import altered_server
from tests.support.fidelity import DEPLOYED_STATE, assert_faithful
from tests.support.gate import LAUNCHER, SPEC, new_file, running_gate
from tests.support.waiting import eventually

GATED = {SPEC: f"---\ngate: fruit\nlauncher: {LAUNCHER}\n---\n", LAUNCHER: "test ! -e bad\n"}
WRITE = "git.worktree.WorkTree.write"
BOUNDARIES = [
    ("gate.lander.Lander.submit", "before", 1, 1),
    ("gate.lander.Lander._run", "before", 1, 1),
    ("gate.register.Register.launch", "after", 1, 2),
    ("gate.lander.Lander._run", "after", 1, 2),
    ("state.journal.Journal.begin", "before", 1, 2),
    ("state.journal.Journal.begin", "after", 1, 1),
    ("git.repository.Repository.add_objects", "after", 1, 1),
    ("git.repository.Repository.move_refs", "after", 1, 1),
    *[(WRITE, "after", nth, 1) for nth in range(1, 6)],
    ("state.journal.Journal.finish", "after", 1, 1),
    ("gate.register.Register.land", "after", 1, 1),
]


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with running_gate(tmp_path_factory.mktemp("crashes"), GATED) as gate:
        gate.landed = 0
        yield gate


def crash_while_landing(gate, *boundary):
    """The verdict alternates, so that each landing also writes a ledger row and the gate log."""
    verdict, diff = [
        ("PASS", new_file("good", str(gate.landed))),
        ("FAIL", new_file("bad", str(gate.landed))),
    ][gate.landed % 2]
    gate.kill()
    request_id = gate.start(altered_server.crashing(*boundary)).file(diff)
    with suppress(httpx2.TransportError):
        gate.decide(request_id)
    assert gate.process.wait(60) == -signal.SIGKILL
    gate.landed += 1
    return request_id, diff, verdict


def assert_lands_once(gate, request_id, diff, verdict):
    data = gate.outcome(request_id)
    assert_faithful(gate.repo, gate.repo.head(), diff, data, verdict)
    assert len(json.loads(gate.verify("--all", "--json").stdout)["landings"]) == gate.landed
    assert len(gate.repo.read("evidence/gates.ndjson").splitlines()) == gate.landed
    assert not [
        path for path in gate.repo.root.rglob("*") if path.suffix == ".lock" or "unfinished" in path.name
    ]
    assert len(list((gate.state / "scratch").iterdir())) == 1
    return data


@pytest.mark.xdist_group("crashes")
@pytest.mark.parametrize(("target", "when", "nth", "attempts"), sampled(BOUNDARIES))
def test_a_kill_at_any_boundary_still_lands_exactly_once(gate, target, when, nth, attempts):
    crashed = crash_while_landing(gate, target, when, nth)
    for tag in gate.repo.git("tag").split():
        assert tag in gate.repo.git("log", "--format=%s", "refs/uni/evidence"), "a tag without its evidence"
    data = assert_lands_once(gate.start(), *crashed)
    assert f"| Attempts | {attempts} " in gate.repo.read(data["receipt_path"])


@pytest.mark.xdist_group("crashes")
@pytest.mark.parametrize("evidence_moved", [False, True])
def test_a_kill_inside_git_is_finished_and_only_our_own_locks_are_swept(gate, evidence_moved):
    crashed = crash_while_landing(gate, "git.repository.Repository.move_refs", "after")
    repo, tag = gate.repo, gate.repo.git("log", "-1", "--format=%s", "refs/uni/evidence").split()[-1]
    ours = [f"refs/tags/{tag}"] + ([] if evidence_moved else ["refs/uni/evidence"])
    previous = repo.git("rev-parse", "refs/uni/evidence^@").split()[:-1]
    for ref in ours:
        (repo.root / ".git" / ref).rename(repo.root / ".git" / f"{ref}.lock")
    if not evidence_moved:
        repo.write({f".git/refs/tags/{tag}.lock": ""})  # Killed before it wrote the value.
    if previous and not evidence_moved:
        repo.write({".git/refs/uni/evidence": previous[0] + "\n"})
    theirs = {".git/index.lock": "", ".git/refs/heads/main.lock": repo.head()}
    repo.write(theirs)
    gate.start().outcome(crashed[0])
    for name in theirs:
        (repo.root / name).unlink()
    assert_lands_once(gate, *crashed)


@pytest.mark.parametrize("content", ["", "1" * 40])
@pytest.mark.slow
def test_someone_else_s_lock_holds_a_landing_up_until_they_are_done(open_gate, content):
    gate = open_gate()
    gate.repo.write({".git/refs/uni/evidence.lock": content})
    request_id = gate.file()
    gate.decide(request_id)
    assert f"the lock {gate.repo.root}/.git/refs" in eventually(lambda: gate.facts(request_id)["reason"])
    gate.kill()
    gate.start()
    assert "evidence.lock" in eventually(lambda: gate.facts(request_id)["reason"])
    (gate.repo.root / ".git/refs/uni/evidence.lock").unlink()
    assert gate.outcome(request_id)["verdict"] == "PASS"


def plain_call(gate, arguments):
    """One HTTP request, since a stock client's handshake would use up the server's short life."""
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "uni_propose_change", "arguments": arguments},
    }
    headers = {"Authorization": f"Bearer {gate.agent_token}", "Accept": "application/json, text/event-stream"}
    text = gate.http.post(f"{gate.url}/prod-mcp", json=body, headers=headers).text
    return text.partition('"request_id":"')[2][:32]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_soak_of_200_random_kills_loses_and_doubles_nothing(open_gate):
    gate, chance = open_gate(GATED), random.Random(4)
    gate.stop()
    filed, decided, undecided, numbers = set(), {}, [], iter(range(100_000))

    def work():
        while True:
            if not undecided:
                request_id = plain_call(
                    gate,
                    gate.arguments(new_file(chance.choice(["good", "bad"]), str(next(numbers))))
                    | {"wait_seconds": 0},
                )
                filed.add(request_id)
                undecided.append(request_id)
            decision = chance.choice(["approve", "approve", "approve", "deny"])
            if gate.decide(undecided[0], decision).status_code == 200:
                decided[undecided[0]] = decision
            gate.api(f"/api/proposals/{undecided.pop()}?wait_seconds=0.05")

    for _ in range(200):
        killer = threading.Timer(
            chance.uniform(0, 0.4), os.killpg, (gate.start().process.pid, signal.SIGKILL)
        )
        killer.start()
        with suppress(httpx2.TransportError):
            work()
        killer.join()
        gate.process.wait()
    gate.start()
    eventually(
        lambda: not gate.api("/api/proposals?state=landing").json()["proposals"] or time.sleep(0.2), 200
    )
    states = {
        each["request_id"]: each for each in gate.api("/api/proposals?limit=100000").json()["proposals"]
    }
    landed = [each for each in states.values() if each["state"] == "landed"]
    assert filed <= set(states)
    assert {each["state"] for each in states.values()} <= {"landed", "denied", "pending"}
    assert {key: states[key]["state"] for key in decided} == {
        key: "landed" if decision == "approve" else "denied" for key, decision in decided.items()
    }
    assert f"Verified {len(landed)} landings" in gate.verify().stdout
    table, events = (
        gate.repo.read(DEPLOYED_STATE),
        [row for row in gate.audit() if row["event"] in ("landed", "launched")],
    )
    assert all(
        table.count(each["tag"]) == 1 and (gate.repo.root / each["receipt_path"]).exists() for each in landed
    )
    assert sum(row["event"] == "landed" for row in events) == len(landed) > 20
    assert any(row.get("attempts", 1) > 1 for row in events), "no kill hit a landing"
    gate.repo.git("fsck", "--strict")
