"""The memory watchdog sees all that it claims to, or the run has no verdict."""

import resource
import signal
import subprocess
import sys
import tempfile
import time

import pytest

from control_plane.errors import SandboxFault
from control_plane.sandboxes.bwrap import memory
from control_plane.sandboxes.runtime import HELD_UP_SECONDS
from tests.support.gate import LAUNCHER
from tests.support.sandboxes import processes_with, unique_sleep
from tests.support.waiting import eventually

on_bwrap = pytest.mark.parametrize("kind", ["bwrap"])
WITHOUT_ITS_FIRST_THREAD = """
import ctypes, os, threading, time
def eat():
    while "zombie" not in open("/proc/self/status").read():
        pass
    held = b"x" * (200 << 20)
    time.sleep(5)
    os._exit(0)
threading.Thread(target=eat).start()
ctypes.CDLL(None).pthread_exit(None)
"""
BEHIND_A_LONG_PATH = """
import os, time
for _ in range(30):
    os.mkdir("d" * 200), os.chdir("d" * 200)
deep = os.open(".", os.O_RDONLY)
file = os.memfd_create("hoard")
for _ in range(200):
    os.write(file, bytes(1 << 20))
time.sleep(5)
"""
UNPRIVILEGED_SERVER = """
import ctypes, os, sys
from pathlib import Path
from control_plane.config.load import Config
from control_plane.errors import SandboxFault
from control_plane.sandboxes import worker
from control_plane.sandboxes.bwrap import host
from tests.support.sandboxes import Bench
Config(), worker.worker_source()  # While our own files can still be read.
if os.geteuid() == 0:
    os.chown(sys.argv[1], 65520, 65520), os.setgroups([]), os.setgid(65520), os.setuid(65520)
    ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # Dumpable again, like a server that began as this user.
bench = Bench(Path(sys.argv[1]), "bwrap").create().open(memory_mib=96)
closed = "import ctypes, os, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); "
print(bench.run("for n in $(seq 300); do /bin/true; done; sleep 0 & exec sleep 0.2").exit_code)
for act, seconds in (("pass", 0.3), ("x = b'x' * (200 << 20)", 9), ("os.memfd_create('')", 9)):
    try:
        run = bench.run(["python3", "-c", f"{closed}{act}; time.sleep({seconds})"])
        print(run.limit_passed or run.exit_code)
    except SandboxFault as fault:
        print("blind" if "could not see" in fault.reason else fault)
bench.close()
"""


def test_a_server_that_ran_out_of_descriptors_signs_no_memory_limit(open_gate):
    seconds = unique_sleep()
    gate = open_gate({LAUNCHER: f"sleep {seconds}\n"})
    request_id = gate.file()
    gate.decide(request_id).raise_for_status()
    eventually(lambda: processes_with(seconds))
    usual = resource.prlimit(gate.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(gate.process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    try:
        eventually(lambda: not processes_with(seconds))
    finally:
        resource.prlimit(gate.process.pid, resource.RLIMIT_NOFILE, usual)
    data = gate.outcome(request_id)
    assert data["state"] == "error"
    assert "watchdog could not see" in data["reason"]
    assert "Too many open files" in data["reason"]


@pytest.mark.parametrize(
    ("sandbox", "limit", "timeout"),
    [("bwrap", "memory", "600"), pytest.param("docker", "time", "3", marks=pytest.mark.docker)],
)
@pytest.mark.slow
def test_a_suspended_server_signs_no_limit_that_it_could_not_enforce(open_gate, sandbox, limit, timeout):
    seconds = unique_sleep().replace("120.", "10.")
    env = {"UNI_GATE_LAUNCHER__TIMEOUT_SECONDS": timeout}
    gate = open_gate({LAUNCHER: f"echo began; sleep {seconds}\n"}, sandbox=sandbox, env=env)
    request_id = gate.file()
    gate.decide(request_id).raise_for_status()
    eventually(lambda: processes_with(seconds))
    assert gate.facts(request_id)["state"] == "landing"
    gate.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: not processes_with(seconds))
    finally:
        gate.process.send_signal(signal.SIGCONT)
    assert f"could not enforce the {limit} limit" in gate.outcome(request_id)["reason"]


@on_bwrap
def test_a_server_that_is_held_up_in_the_midst_of_a_look_signs_no_limit_either(bench, monkeypatch):
    seconds, look = unique_sleep().replace("120.", "2."), memory.holds_more_than

    def suspended_once_it_runs(pid, limit):
        if processes_with(seconds):
            time.sleep(HELD_UP_SECONDS + 2)
        return look(pid, limit)

    monkeypatch.setattr(memory, "holds_more_than", suspended_once_it_runs)
    with pytest.raises(SandboxFault, match="could not enforce the memory limit"):
        bench.create().open().run(["sleep", seconds])


@on_bwrap
@pytest.mark.parametrize("script", [WITHOUT_ITS_FIRST_THREAD, BEHIND_A_LONG_PATH], ids=["thread", "path"])
def test_memory_counts_where_proc_does_not_show_it_at_first(bench, script):
    assert bench.create().open(memory_mib=96).run(["python3", "-c", script]).limit_passed == "memory"


def test_a_process_that_closes_its_descriptors_to_the_server_is_a_fault_only_if_it_hides_memory():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", UNPRIVILEGED_SERVER, folder]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["0", "0", "memory", "blind"], done.stderr
