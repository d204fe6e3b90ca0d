"""A launcher has the tree and nothing else, and leaves nothing."""

import os
import socket
from pathlib import Path

import pytest

from tests.support.sandboxes import MANY_FILES, on_every_kind, on_local_kinds, processes_with, unique_sleep
from tests.support.waiting import eventually

CONNECT = """
import socket, sys
listeners = {socket.AF_INET: ("127.0.0.1", int(sys.argv[1])), socket.AF_UNIX: "\\0" + sys.argv[2]}
for family, address in listeners.items():
    try:
        socket.socket(family).connect(address)
    except OSError:
        print("refused")
"""
OWN_SERVER = """
import multiprocessing, socket
server = socket.create_server(("localhost", 0))
socket.create_connection(("localhost", server.getsockname()[1]))
multiprocessing.Lock()
"""


@on_every_kind
def test_a_launcher_cannot_reach_the_tests_listeners(bench):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(f"\0{bench.owner}")
        abstract.listen()
        command = ["python3", "-c", CONNECT, str(tcp.getsockname()[1]), bench.owner]
        assert bench.create().open().says(command) == "refused\nrefused\n"
        for listener in (tcp, abstract):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()


@on_local_kinds
def test_a_launcher_can_reach_a_server_of_its_own_and_use_shared_memory(bench):
    bench.create().open().says(["python3", "-c", OWN_SERVER])


@on_every_kind
def test_a_launcher_sees_no_state_checkout_history_or_environment(bench, monkeypatch):
    monkeypatch.setenv("SERVER_TOKEN", "hunter2")
    bench.create({"once": "hunter2\n"}).repo.commit({"once": None})
    bench.repo.write({".env": "hunter2\n"})
    bench.open(env={"CHOSEN": "yes", "PATH": "/work/bin:$PATH"})
    (bench.cache.parent / "key").write_text("hunter2\n")
    said = bench.says(
        f"cat .env {bench.repo.root}/.env {bench.cache.parent}/key /proc/[0-9]*/environ -;"
        "git cat-file --batch-all-objects --batch; echo; echo $UNI_RED_MODE $CHOSEN $PWD $HOME $PATH"
    )
    assert "hunter2" not in said
    assert said.splitlines()[-1].startswith("check yes /work /tmp/home /work/bin:/")


@on_every_kind
def test_a_launcher_has_no_privileges_and_a_read_only_system(bench):
    script = "id -u; unshare --user true && echo nested; for place in / /usr /etc /dev /var; do "
    script += "touch $place/new && echo wrote $place; done; cat /proc/self/status"
    user, *lines = bench.create().open().says(script).splitlines()
    status = dict(line.split(":\t") for line in lines)
    assert user != "0"
    assert {int(status[f"Cap{name}"], 16) for name in ("Eff", "Prm", "Inh", "Amb", "Bnd")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


@on_local_kinds
def test_a_launcher_is_not_root_on_the_host_either(bench):
    seconds, users = unique_sleep(), []

    def look(stream, data):
        [pid] = eventually(lambda: processes_with(seconds))
        users.append(Path(f"/proc/{pid}").stat().st_uid)
        os.kill(pid, 15)

    bench.create().open().sandboxes.run(bench.job(f"echo; exec sleep {seconds}"), look)
    assert len(users) == 1
    assert users != [0]


@on_every_kind
def test_one_launcher_cannot_change_what_the_next_one_sees(bench):
    bench.create(MANY_FILES).open(serving=True, sandbox={"spares": 1})
    look = (
        'find . /tmp/* "$HOME" -type f ! -path "./.git/*" | sort | xargs cksum; git status -s; git config -l'
    )
    before = bench.says(look)
    bench.says('echo x | tee -a README .git/config /tmp/x "$HOME/x" new; chmod 0 many/1; rm -r many/2 .git')
    assert bench.says(look) == before
    assert "many/2/" in before


@on_local_kinds
@pytest.mark.parametrize("serving", [False, True])
def test_nothing_is_left_behind_but_a_server_s_snapshot(bench, serving):
    seconds = unique_sleep()
    bench.create(MANY_FILES).open(serving)
    checkout = bench.repo.snapshot()
    job = bench.job(
        f"mkdir -p a/b; chmod 0 a; setsid sleep {seconds} >/dev/null 2>&1 & sleep 0.1; kill -0 $!"
    )
    assert bench.sandboxes.run(job).exit_code == 0
    eventually(lambda: not processes_with(seconds))
    if serving:
        bench.close()
    assert not bench.idle_sandboxes()
    assert len(bench.snapshots()) <= serving
    assert bench.repo.snapshot() == checkout
    if bench.kind == "docker":
        assert bench.left_in_engine() == []


@on_every_kind
def test_a_daemon_that_keeps_the_output_open_does_not_hold_up_the_result(bench):
    run = bench.create().open(timeout_seconds=30).run("setsid sleep 100 & echo done")
    assert (run.exit_code, run.limit_passed, run.stdout) == (0, None, b"done\n")
