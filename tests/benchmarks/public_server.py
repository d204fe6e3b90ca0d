"""The public server beside a trivial tool on the bare SDK: `python -m tests.benchmarks.public_server`.

Rates are requests per second of the server's own CPU time, so that neither the load generator nor a busy
machine counts against one side. Exits 1 if a target is missed.
"""

import json
import re
import socket
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from schemas.public_folder import LEDGER
from tests.public.rig import PublicServer, Publishing, new_source, sha256, tool_call

NEWEST, OLDER = "2026-07-28", "2025-11-25"
ROUNDS, CONNECTIONS = 5, 16


def serve_bare_sdk():
    import uvicorn
    from mcp.server import MCPServer
    from starlette.responses import Response

    server = MCPServer("bare", log_level="WARNING", subscriptions=False)

    @server.tool()
    async def get_health() -> dict[str, Any]:
        return {"ok": True}

    @server.custom_route("/healthz", ["GET"])
    async def healthz(_):
        return Response()

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


def request(name, revision=NEWEST, **arguments):
    """An HTTP request with a gap for its source."""
    call = tool_call(name, **arguments)
    if revision == NEWEST:
        meta = {"protocolVersion": revision, "clientCapabilities": {}}
        call["params"]["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    body = json.dumps(call)
    return (
        "POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:80\r\nContent-Type: application/json\r\n"
        f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {revision}\r\n"
        f"Mcp-Method: tools/call\r\nMcp-Name: {name}\r\nCF-Connecting-IP: %s\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    )


def cpu_seconds(server):
    threads = Path(f"/proc/{server.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def rate(server, template, expected, count, source=new_source):
    """Requests per CPU second. Every reply must hold `expected`."""
    with ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        connections = [stack.enter_context(socket.create_connection(address)) for _ in range(CONNECTIONS)]
        before = cpu_seconds(server)
        for _ in range(count // CONNECTIONS):
            for connection in connections:
                connection.sendall((template % source()).encode())
            for connection in connections:
                reply = b""
                while not reply.endswith(b"}"):
                    reply += connection.recv(65536) or sys.exit("The server hung up.")
                assert expected in reply, reply
        return count / (cpu_seconds(server) - before)


def interleaved(cases):
    rounds = [{name: run() for name, run in cases.items()} for _ in range(ROUNDS + 1)][1:]
    return {name: statistics.median(rates[name] for rates in rounds) for name in cases}


def milliseconds(action, prepare=lambda: None):
    times = []
    for _ in range(31):
        prepare()
        started = time.thread_time()
        action()
        times.append((time.thread_time() - started) * 1000)
    return statistics.median(times)


def published(stack, receipts):
    """A publisher with that many bundles and a 300 kB ledger, and a public server on its folder."""
    rig = stack.enter_context(Publishing(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
    rig.commit({LEDGER: ("x" * 999 + "\n") * 300, "docs/receipts/a.md": "r" * 2000})
    for _ in range(receipts // 2):
        rig.record.land()
    started = time.thread_time()
    rig.publisher.refresh()
    first, started = time.thread_time() - started, time.thread_time()
    listening = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
    address = f"tcp://127.0.0.1:{listening.getsockname()[1]}"
    rig.restart(health=dict.fromkeys(["obs", "restreamer", "phoenix", "colony", "node2"], address))
    again = time.thread_time() - started

    def land():
        rig.record.land()
        with (rig.repo.root / LEDGER).open("a") as ledger:
            ledger.write("{}\n")

    landing = milliseconds(rig.publisher.publish_landing, land)
    time.sleep(2)  # The publisher looks again at whatever changed in the last two seconds.
    print(
        f"{receipts:>7,} bundles, CPU: first publication {first:.2f} s, restart {again:.2f} s, "
        f"a landing {landing:.2f} ms, an idle refresh {milliseconds(rig.publisher.refresh):.2f} ms"
    )
    return rig, stack.enter_context(PublicServer(rig.root))


def peak_megabytes(root):
    # With so large a burst no source is ever whole again, so only the cap can free memory.
    with PublicServer(root, "--rate-burst", "1000000") as server:
        rate(server, request("start_broadcast"), b" 404 ", 1_000_000)
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])
            / 1000
        )


def main():
    with ExitStack() as stack:
        (rig, small), (_, large) = published(stack, 100), published(stack, 100_000)
        bare = stack.enter_context(PublicServer(rig.root, module="tests.benchmarks.public_server"))
        strict = stack.enter_context(PublicServer(rig.root, "--rate-window", "3600"))
        strict.post(tool_call("get_health"), "192.0.2.1")
        read = request("read_evidence_bundle", bundle_sha=sha256("r" * 2000))

        def health(revision):
            rig.probe()
            return rate(small, request("get_health", revision), b'"node2":"up"', 1600)

        rates = interleaved(
            {
                "bare SDK": lambda: rate(bare, request("get_health"), b'"ok":true', 1600),
                "get_health": lambda: health(NEWEST),
                "bare SDK, older revision": lambda: rate(
                    bare, request("get_health", OLDER), b'"ok":true', 1600
                ),
                "get_health, older revision": lambda: health(OLDER),
                "429": lambda: rate(strict, request("get_health"), b" 429 ", 8000, lambda: "192.0.2.1"),
                "read among 100": lambda: rate(small, read, b"rrrr", 1600),
                "read among 100,000": lambda: rate(large, read, b"rrrr", 1600),
            }
        )
        for name, value in rates.items():
            print(f"{name:<28}{value:>8,.0f} requests per CPU second")
        missed = False
        for ours, theirs, target in (
            ("get_health", "bare SDK", 0.7),
            ("get_health, older revision", "bare SDK, older revision", 0.7),
            ("429", "bare SDK", 3),
            ("read among 100,000", "read among 100", 0.85),
        ):
            print(
                f"{ours} / {theirs}: {rates[ours] / rates[theirs]:.2f} (target: at least {target})",
                flush=True,
            )
            missed |= rates[ours] / rates[theirs] < target
        peak = peak_megabytes(rig.root)
        print(f"Peak memory after a million sources: {peak:.0f} MB (target: under 200)")
        sys.exit(1 if missed or peak >= 200 else 0)


if __name__ == "__main__":
    serve_bare_sdk() if "--root" in sys.argv else main()
