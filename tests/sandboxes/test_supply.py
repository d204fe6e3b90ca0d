"""Spares, snapshots, and the server's start and end."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from shutil import which

import docker
import pytest

from control_plane.errors import SandboxFault
from control_plane.sandboxes.bwrap import runtime as bwrap
from control_plane.sandboxes.bwrap.nesting import fix_for_namespaces
from tests.support.sandboxes import (
    MANY_FILES,
    Bench,
    on_every_kind,
    on_local_kinds,
    processes_with,
    unique_sleep,
)
from tests.support.waiting import eventually

on_bwrap = pytest.mark.parametrize("kind", ["bwrap"])
# The nap is no argument, or each fork of the server would look like the launcher until its exec.
SERVER = """
import os, sys
from pathlib import Path
from tests.support.sandboxes import MANY_FILES, Bench
bench = Bench(Path(sys.argv[1]), sys.argv[2])
bench.owner = sys.argv[3]
bench.create(MANY_FILES).open(serving=True).run(["sleep", os.environ["NAP"]])
"""
UNPRIVILEGED_SERVER = """
import os, sys
from pathlib import Path
from control_plane.sandboxes import worker
from control_plane.sandboxes.bwrap import host as bwrap_host
from tests.support.sandboxes import MANY_FILES, Bench
from control_plane.config.load import Config
Config(), worker.worker_source()  # While our own files can still be read.
if os.geteuid() == 0:
    os.chown(sys.argv[1], 65520, 65520), os.setgroups([]), os.setgid(65520), os.setuid(65520)
bench = Bench(Path(sys.argv[1]), "bwrap").create(MANY_FILES)
bench.open(serving=True, memory_mib=96, disk_mib=8, processes=20)
print(bench.says("cat README; stat -f -c %T .", {"README": "changed\\n"}), end="")
print(bench.run(["python3", "-c", "import time; x = b'x' * (300 << 20); time.sleep(20)"]).limit_passed)
print(bench.run("head -c 9M /dev/zero >fill").exit_code)
print(b"fork" in bench.run("for n in $(seq 40); do sleep 5 & done").stderr)
bench.close()
"""


def python(script, *arguments):
    return [sys.executable, "-c", script, *map(str, arguments)]


def end_from_outside(bench, sandbox):
    if bench.kind == "docker":
        with closing(docker.from_env()) as client:
            client.api.kill(sandbox)
    else:
        os.kill(sandbox, signal.SIGKILL)


def spares(bench, count):
    return eventually(lambda: len(found := bench.idle_sandboxes()) == count and found)


@on_local_kinds
def test_spares_are_bounded_used_once_and_replaced_when_they_die(bench):
    bench.create().open(serving=True).sandboxes.prepare(bench.tree())
    first = spares(bench, 2)
    bench.says("true")
    second = eventually(lambda: (now := spares(bench, 2)) != first and now)
    assert len(first & second) == 1
    for sandbox in second:
        end_from_outside(bench, sandbox)
    eventually(lambda: spares(bench, 2).isdisjoint(second))
    bench.says("true")


@on_local_kinds
def test_idle_spares_expire(bench):
    bench.create().open(serving=True, sandbox={"idle_seconds": 1, "spares": 1}).sandboxes.prepare(
        bench.tree()
    )
    spares(bench, 1)
    eventually(lambda: not bench.idle_sandboxes())
    if bench.kind == "docker":
        eventually(lambda: bench.in_engine() == ([], []))


@on_bwrap
def test_a_spare_outlives_the_thread_that_asked_for_it_and_a_bad_hint_does_no_harm(bench):
    bench.create().open(serving=True)
    for tree in ("0" * 40, bench.tree()):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(bench.sandboxes.prepare, tree).result()
    assert bench.says("cat README") == "text\n"


@on_local_kinds
def test_jobs_on_different_bases_run_at_once_and_each_sees_its_own(bench):
    bench.create(MANY_FILES).open(serving=True)
    jobs = []
    for number in range(6):
        bench.repo.commit({"base": f"{number}\n"})
        jobs.append(bench.job("cat base README", {"README": f"change {number}\n"}))
        bench.sandboxes.prepare(bench.tree())
    with ThreadPoolExecutor(3) as threads:
        said = [run.stdout.decode() for run in threads.map(bench.sandboxes.run, jobs)]
    assert said == [f"{number}\nchange {number}\n" for number in range(6)]


@on_local_kinds
def test_a_snapshot_is_replaced_when_the_base_has_drifted_far(bench, overlays):
    bench.create(MANY_FILES).open(serving=True, sandbox={"spares": 0}).says("true")
    [first] = bench.snapshots()
    bench.repo.commit({path: f"new {text}" for path, text in MANY_FILES.items()})
    bench.sandboxes.prepare(bench.tree())
    assert bench.says("cat many/0/0.txt") == "new 0\n"
    eventually(lambda: len(now := bench.snapshots()) == 1 and now != [first])
    assert bench.says("cat many/0/0.txt; stat -f -c %T .") == "new 0\noverlayfs\n"


@on_local_kinds
def test_a_snapshot_that_was_deleted_is_built_again(bench, overlays):
    bench.create(MANY_FILES).open(serving=True, sandbox={"spares": 0}).says("true")
    if bench.kind == "docker":
        eventually(lambda: not bench.in_engine()[0])
        with closing(docker.from_env()) as client:
            client.api.remove_volume(*bench.snapshots())
    else:
        shutil.rmtree(bench.cache)
    assert bench.says("cat many/0/0.txt; stat -f -c %T .") == "0\noverlayfs\n"


@on_bwrap
def test_without_overlays_the_whole_tree_is_staged(bench, monkeypatch):
    monkeypatch.setattr(bwrap, "has_overlays", lambda: False)
    bench.create(MANY_FILES).open(serving=True)
    for text in ("one\n", "two\n"):
        bench.repo.commit({"README": text})
        assert bench.says("cat README; stat -f -c %T .") == f"{text}tmpfs\n"


@on_bwrap
def test_without_a_system_python_the_worker_runs_on_ours(bench, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name, path=None: None if path else which(name))
    assert bench.create().open().says("command -v python3") == f"{sys.base_prefix}/bin/python3\n"


@on_bwrap
def test_closing_at_any_moment_of_a_start_leaves_no_process(bench):
    tree = bench.create().tree()
    for pause in range(15):
        bench.open(serving=True).sandboxes.prepare(tree)
        time.sleep(pause / 1000)
        bench.close()
    assert not bench.idle_sandboxes()


@on_every_kind
def test_closing_stops_a_running_launcher_without_a_verdict(bench):
    began = threading.Event()
    job = bench.create().open().job("echo; sleep 100")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(bench.sandboxes.run, job, lambda *_: began.set())
        assert began.wait(120)
        bench.sandboxes.close()
        assert isinstance(running.exception(), SandboxFault)
    with pytest.raises(SandboxFault):
        bench.sandboxes.run(job)


@on_local_kinds
def test_a_sandbox_that_is_ended_from_outside_gives_no_verdict(bench):
    job = bench.create().open().job("echo; sleep 100")
    with pytest.raises(SandboxFault, match="from outside"):
        bench.sandboxes.run(job, lambda *_: end_from_outside(bench, *bench.idle_sandboxes()))


@on_local_kinds
def test_sandboxes_die_with_a_killed_server_and_the_next_sweeps_only_its_own(
    bench, overlays, tmp_path_factory
):
    seconds = unique_sleep()
    with closing(Bench(tmp_path_factory.mktemp("other"), bench.kind)) as other:
        other.create(MANY_FILES).open(serving=True, sandbox={"spares": 0}).says("true")
        others = other.snapshots()
        command = python(SERVER, bench.folder, bench.kind, bench.owner)
        env = os.environ | {"TMPDIR": str(bench.folder), "NAP": seconds}
        with subprocess.Popen(command, env=env) as server:
            try:
                eventually(lambda: processes_with(seconds))
            finally:
                server.kill()
        eventually(lambda: not processes_with(seconds))
        assert bench.snapshots()
        (bench.cache / "snapshot.json").unlink()  # As if it had been killed before the snapshot was ready.
        bench.create().open(serving=True)
        eventually(lambda: not bench.snapshots())
        if bench.kind == "docker":
            eventually(lambda: bench.in_engine() == ([], []))
        assert other.snapshots() == others != []


@on_bwrap
def test_a_server_that_is_not_root_has_overlays_and_every_limit(overlays):
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(python(UNPRIVILEGED_SERVER, folder), capture_output=True, text=True)
    assert done.stdout.split() == ["changed", "overlayfs", "memory", "1", "True"], done.stderr


def test_ubuntus_restriction_of_user_namespaces_is_named_with_its_fix(tmp_path):
    setting = Path(tmp_path, "kernel/apparmor_restrict_unprivileged_userns")
    setting.parent.mkdir()
    setting.write_text("0\n")
    assert "AppArmor" not in fix_for_namespaces(tmp_path)
    setting.write_text("1\n")
    assert "AppArmor" in fix_for_namespaces(tmp_path)
