"""An ending from outside decides nothing."""

import json
import os
import secrets
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import docker
import pytest

from control_plane.errors import SandboxFault
from control_plane.runs import runner
from control_plane.sandboxes.memory_kills import exit_by_counters
from tests.support.gate import LAUNCHER, UNI_GATE
from tests.support.sandboxes import family_of, on_every_kind, processes_with, signed_run, unique_sleep
from tests.support.waiting import eventually

MIB = 1 << 20
EAT = "python3 -c \"held = b'x' * (400 << 20)\""


def sleeper(seconds, other_than=()):
    """The `sleep` itself, since a shell has the number only inside its script."""
    return eventually(lambda: next((pid for pid in processes_with(seconds) if pid not in other_than), None))


def kill_sandbox(bench):
    if bench.kind == "kubernetes":
        from tests.support.cluster import kubectl

        kubectl("delete", "pod", "-l", f"uni-gate/owner={bench.owner}", "--wait=false")
    elif bench.kind == "docker":
        with closing(docker.from_env()) as client:
            client.api.kill(*bench.idle_sandboxes())
    else:
        os.kill(*bench.idle_sandboxes(), signal.SIGKILL)


def run_disturbed(bench, script, *acts):
    """Each run prints a line, at which the next of `acts` is done."""
    events, waiting = [], list(acts)

    def on_output(stream, _data):
        if stream == "stdout":
            events.append("ran")
            waiting.pop(0)()

    return bench.runner.run(bench.job(script), on_output, lambda aside: events.append(aside.cause)), events


@on_every_kind
@pytest.mark.parametrize("victim", ["child", "sandbox"])
def test_a_killed_run_is_set_aside_and_the_next_one_decides(bench, victim):
    seconds, seen = unique_sleep(), []

    def kill():
        seen.append(sleeper(seconds))
        os.kill(seen[0], signal.SIGKILL) if victim == "child" else kill_sandbox(bench)

    script = f"echo began; sleep {seconds}; status=$?; [ $status = 138 ] || exit $status"
    bench.create().open()
    result, events = run_disturbed(
        bench, script, kill, lambda: os.kill(sleeper(seconds, seen), signal.SIGUSR1)
    )
    assert (result.judgement.verdict, events) == ("PASS", ["ran", "killed", "ran"])
    assert [(run.exit_code, run.stdout) for run, _ in result.earlier] == [(137, b"began\n")]


@on_every_kind
def test_a_launcher_that_kills_itself_both_times_fails(bench):
    result = bench.create().open().runner.run(bench.job("kill -KILL $$"))
    assert (result.judgement.verdict, result.run.exit_code) == ("FAIL", 137)
    assert [aside.cause for aside in result.earlier] == ["killed"]


@pytest.mark.parametrize("kind", ["bwrap"])
def test_a_sandbox_that_is_killed_both_times_gives_no_verdict(bench):
    with pytest.raises(SandboxFault, match="from outside"):
        run_disturbed(bench.create().open(), "echo; sleep 100", *[lambda: kill_sandbox(bench)] * 2)


@pytest.mark.parametrize("kind", ["bwrap"])
def test_a_kill_at_one_of_our_limits_is_not_repeated(bench):
    result = bench.create().open(timeout_seconds=0.2).runner.run(bench.job("sleep 100"))
    assert (result.run.limit_passed, result.earlier) == ("time", ())


def test_a_landing_signs_the_second_run_of_a_killed_launcher(open_gate):
    seconds = unique_sleep()
    gate = open_gate({LAUNCHER: f"exec sleep {seconds}\n"})
    request_id = gate.file()
    gate.decide(request_id).raise_for_status()
    os.kill(first := sleeper(seconds), signal.SIGKILL)
    os.kill(sleeper(seconds, [first]), signal.SIGUSR1)
    assert signed_run(gate, gate.outcome(request_id))["exit_code"] == 128 + signal.SIGUSR1


@pytest.mark.parametrize("first", ["server", "launcher", "launcher twice", "sandbox twice"])
def test_sigterm_to_the_whole_tree_leaves_the_landing_to_the_next_start(open_gate, first):
    seconds = unique_sleep()
    gate = open_gate(
        {LAUNCHER: 'sleep "$NAP"\n'}, env={"UNI_GATE_LAUNCHER__ENV": json.dumps({"NAP": seconds})}
    )
    request_id = gate.file()
    gate.decide(request_id).raise_for_status()
    seen = []
    for _ in range({"server": 0, "launcher": 1}.get(first, 2)):
        seen.append(sleeper(seconds, seen))
        terminate(family_of(gate.process.pid)[1:] if "sandbox" in first else seen[-1:])
        eventually(lambda: not Path(f"/proc/{seen[-1]}").exists())
    if first == "server":
        sleeper(seconds)
    terminate(family_of(gate.process.pid))
    assert gate.process.wait(60) == 0
    assert gate.repo.git("tag") == ""
    gate.env["UNI_GATE_LAUNCHER__ENV"] = '{"NAP": "0"}'
    assert gate.start().outcome(request_id)["verdict"] == "PASS"


def terminate(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)


@pytest.mark.parametrize("kind", ["bwrap"])
@pytest.mark.parametrize("status", [0, 1])
def test_only_a_pass_counts_once_the_server_is_stopping(bench, status):
    job = bench.create().open(serving=True).job(f"echo; exit {status}")
    try:
        verdict = bench.runner.run(job, lambda *_: bench.runner.wind_down()).judgement.verdict
    except SandboxFault:
        verdict = None
    assert verdict == (None if status else "PASS")


@pytest.mark.parametrize("kind", ["bwrap"])
def test_a_failure_just_before_the_servers_own_signal_is_no_verdict(bench, monkeypatch):
    monkeypatch.setattr(runner, "_NOTICE_AFTER_A_FAILURE_SECONDS", 60)
    seconds = unique_sleep()
    job = bench.create().open(serving=True, sandbox={"spares": 0}).job(f"sleep {seconds} || exit 2")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(bench.runner.run, job)
        terminate([sleeper(seconds)])
        eventually(lambda: not bench.idle_sandboxes())
        bench.runner.wind_down()
        assert isinstance(running.exception(), SandboxFault)


@pytest.fixture
def small_machine():
    """A cgroup of 350 MiB inside our own, in which the kernel kills as it does when a machine runs out."""
    rows = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = next((path for _, controllers, path in rows if controllers == "memory"), None)
    if own is None:
        pytest.skip("left out: needs cgroup v1, where a cgroup with processes can have children")
    folder = Path(f"/sys/fs/cgroup/memory{own}/uni-test-{secrets.token_hex(4)}")
    folder.mkdir()
    for name in ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes"):
        (folder / name).write_text(str(350 * MIB))
    yield ["sh", "-c", f'echo $$ >{folder}/cgroup.procs && exec "$@"', "sh"]
    eventually(lambda: not (folder / "cgroup.procs").read_text())
    folder.rmdir()


@pytest.mark.root
@pytest.mark.parametrize("status", [0, 2])
@pytest.mark.slow
def test_a_child_that_the_machine_kills_for_memory_is_never_signed(small_machine, open_gate, status):
    gate = open_gate({LAUNCHER: f"{EAT}; exit {status}\n"})
    gate.stop()
    data = gate.start([*small_machine, *UNI_GATE]).approve(gate.file())
    assert data["state"] == "error"
    assert "within its own limit" in data["reason"]


@pytest.mark.docker
@pytest.mark.parametrize("kind", ["docker"])
def test_a_container_that_runs_out_below_our_limit_has_not_passed_it(bench):
    seconds, seen = unique_sleep(), []

    def go_on():
        seen.append(sleeper(seconds, seen))
        os.kill(seen[-1], signal.SIGTERM)

    def shrink():
        with closing(docker.from_env()) as client:
            client.api.update_container(*bench.idle_sandboxes(), mem_limit=100 * MIB, memswap_limit=100 * MIB)
        go_on()

    bench.create().open(memory_mib=600)
    result, events = run_disturbed(bench, f"echo; sleep {seconds}; {EAT} || exit 2", shrink, go_on)
    assert (result.judgement.verdict, events) == ("PASS", ["ran", "killed", "ran"])
    assert result.earlier[0].run.limit_passed is None


@pytest.mark.parametrize(
    ("counters", "in_pod", "whose"),
    [
        (f"oom 0 oom_kill 0 peak {100 * MIB}", False, None),
        (f"oom 1 oom_kill 1 peak {100 * MIB}", False, "ours"),
        ("oom 1 oom_kill 1", False, "ours"),
        ("oom 0 oom_kill 1", True, "the machine's"),
        (f"oom 0 oom_kill 1 peak {100 * MIB}", False, "the machine's"),
        (f"oom 0 oom_kill 1 peak {99 * MIB}", True, "ours"),
        (f"oom 0 oom_kill 1 peak {50 * MIB}", True, "the machine's"),
    ],
)
def test_the_counters_of_cgroup_v2_tell_whose_limit_it_was(counters, in_pod, whose):
    ended = exit_by_counters(1, counters, 100, in_pod=in_pod)
    assert (ended.out_of_memory, bool(ended.disturbance)) == (whose == "ours", whose == "the machine's")


@pytest.mark.parametrize("counters", ["", "peak 5", "oom_kill 0"])
def test_a_container_without_its_counters_gives_no_verdict(counters):
    with pytest.raises(SandboxFault, match="cannot be read"):
        exit_by_counters(0, counters, 100)
