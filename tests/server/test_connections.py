"""The operator server under clients that hold connections open."""

import os
import re
import resource
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.gate import LiveGate
from tests.support.waiting import eventually

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
UNFINISHED = {
    "nothing": b"",
    "headers": b"GET /healthz HTTP/1.1\r\nX-Slow: ",
    "second headers": HEALTH + b"GET /healthz HTTP/1.1\r\nX-Slow: ",
    "body": b"POST /sign-in HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\n"
    b"Content-Length: 4000\r\n\r\n",
}


@pytest.fixture
def stack():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 4096), limits[1]))
    with ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        yield stack


@pytest.fixture
def serve(tmp_path, stack):
    def serve(descriptors, **seconds):
        code = (
            f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({descriptors},) * 2); "
            f"from control_plane.server import connections; vars(connections).update({seconds}); "
            "from control_plane.cli.main import main; main()"
        )
        gate = LiveGate(tmp_path)
        stack.enter_context(gate.http)
        stack.callback(gate.stop)
        return gate.start([sys.executable, "-P", "-c", code])

    return serve


@pytest.fixture
def connect(stack):
    def connect(gate, data):
        address = "127.0.0.1", int(gate.url.rpartition(":")[2])
        client = stack.enter_context(socket.create_connection(address, timeout=60))
        client.sendall(data)
        return client

    return connect


def waiting_call(gate, request_id):
    return (
        f"GET /api/proposals/{request_id}?wait_seconds=3600 HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {gate.operator_token}\r\n\r\n"
    ).encode()


def status(client):
    return int(client.recv(65536).split()[1])


def is_closed_despite(client, drip):
    client.setblocking(False)
    try:
        client.send(drip)
        return not client.recv(65536)
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


@pytest.mark.parametrize("sent", ["nothing", "headers", "body"])
@pytest.mark.slow
def test_idle_connections_past_the_limit_leave_room_for_waiting_calls_and_a_landing(serve, connect, sent):
    gate = serve(1024, HEADER_SECONDS=3600, TRANSFER_SECONDS=3600)
    watched = gate.file()
    waiting = [connect(gate, waiting_call(gate, watched)) for _ in range(200)]
    for _ in range(1030):
        connect(gate, UNFINISHED[sent])
    assert status(connect(gate, HEALTH)) == 200
    assert len(list(Path(f"/proc/{gate.process.pid}/fd").iterdir())) < 600
    assert gate.approve(watched)["verdict"] == "PASS"
    assert [status(client) for client in waiting] == [200] * 200


@pytest.mark.slow
def test_a_burst_of_connections_never_outruns_the_cap(serve, connect):
    gate = serve(800)
    os.kill(gate.process.pid, signal.SIGSTOP)
    try:
        for _ in range(1030):
            connect(gate, b"")
    finally:
        os.kill(gate.process.pid, signal.SIGCONT)
    assert status(connect(gate, HEALTH)) == 200
    # The kernel doubles a process's table of descriptors as needed, and never shrinks it.
    assert int(re.search(r"FDSize:\s*(\d+)", Path(f"/proc/{gate.process.pid}/status").read_text())[1]) <= 512


@pytest.mark.slow
def test_clients_that_stall_are_dropped_and_a_waiting_call_outlasts_them(serve, connect):
    gate = serve(1024, HEADER_SECONDS=1, TRANSFER_SECONDS=2)
    watched = gate.file()
    waiting = connect(gate, waiting_call(gate, watched))
    stalled = [(connect(gate, sent), b"x" if sent else b"") for sent in UNFINISHED.values()]
    never_reading = connect(gate, b"GET /static/console.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1500)
    eventually(lambda: all([is_closed_despite(client, drip) for client, drip in stalled]), 30)  # noqa: C419

    def is_reset():
        with suppress(ConnectionError):
            never_reading.send(b"\r\n")
            return False
        return True

    eventually(is_reset, 30)
    gate.decide(watched, "deny").raise_for_status()
    assert status(waiting) == 200


def test_when_every_connection_has_a_call_the_next_is_told_why_and_no_call_is_dropped(serve, connect):
    gate = serve(128)
    call, waiting = waiting_call(gate, gate.file()), []
    for _ in range(64):
        # The first answer shows that the server has read the call behind it.
        waiting.append(connect(gate, HEALTH + call))
        reply = b""
        while not reply.endswith(b"}"):
            reply += waiting[-1].recv(65536)
    assert re.match(rb"HTTP/1.1 503 .*ulimit -n", connect(gate, b"").recv(65536), re.DOTALL)
    assert not any(is_closed_despite(client, b"") for client in waiting)
    waiting[0].close()
    assert eventually(gate.is_healthy)
