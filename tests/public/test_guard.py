import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from schemas.public_folder import LEDGER
from tests.public.rig import PROJECT, PublicServer, new_source, sha256, tool_call

pytestmark = pytest.mark.xdist_group("public_guard")
LIST = {"jsonrpc": "2.0", "id": 7, "method": "tools/list"}
HEALTH = tool_call("get_health")
POST = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"


def read(sha):
    return tool_call("read_evidence_bundle", bundle_sha=sha)


def refused(response):
    body = response.json()
    assert (body["jsonrpc"], set(body["error"])) == ("2.0", {"code", "message"})
    return response.status_code


def raw(server, data):
    """What the server says to these bytes before it hangs up."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(data)
        return connection.makefile("rb").read()


@pytest.mark.parametrize(
    "name", ["start_broadcast", "uni_propose_change", "GET_HEALTH", "", None, ["get_health"]]
)
def test_a_name_that_is_not_registered_gets_404_whatever_the_headers_say(served, name):
    response = served.server.post(
        tool_call(name), headers={"Mcp-Method": "tools/list", "Mcp-Name": "get_health"}
    )
    assert (refused(response), response.json()["id"]) == (404, 7)


def test_every_bad_read_gets_the_same_403(served):
    names = ["tampered", "deleted", "linked", "withdrawn"]
    served.repo.write({"docs/receipts/draft": "draft"})
    served.commit(
        {f"docs/receipts/{name}": name for name in names} | {"README.md": "outside", LEDGER: "row\n"}
    )
    assert [served.server.post(read(sha256(name))).status_code for name in names] == [200] * 4
    served.commit({"docs/receipts/withdrawn": None})
    receipts = served.root / "docs/receipts"
    (receipts / "tampered").write_text("TAMPERED")
    (receipts / "deleted").unlink()
    (receipts / "linked").unlink()
    (receipts / "linked").symlink_to(served.repo.root / "docs/receipts/linked")
    hashes = [sha256(text) for text in (*names, "TAMPERED", "draft", "outside", "row\n")]
    calls = [read(sha) for sha in (*hashes, "../index.json", "docs/receipts/tampered", "", None, 5)]
    responses = [served.server.post(call) for call in (*calls, tool_call("read_evidence_bundle"))]
    assert {refused(response) for response in responses} == {403}
    assert len({response.text for response in responses}) == 1


def test_tool_calls_and_the_ledger_share_one_window(served):
    served.commit({LEDGER: "row\n"})
    first, second = new_source(), new_source()
    assert served.server.post(HEALTH, first).status_code == 200
    assert served.server.get("/gates.ndjson", second).text == "row\n"
    for response in (
        served.server.post(tool_call("get_self_audit"), first, {"Mcp-Method": "tools/list"}),
        served.server.get("/gates.ndjson", first),
        served.server.post(HEALTH, second),
    ):
        assert refused(response) == 429
        assert 1 <= int(response.headers["Retry-After"]) <= 5


def test_403_404_and_the_listing_neither_use_nor_heed_the_window(served):
    source = new_source()
    others = [tool_call("start_broadcast"), read("0" * 64), LIST]
    statuses = [served.server.post(call, source).status_code for call in (*others, HEALTH, *others, HEALTH)]
    assert statuses == [404, 403, 200, 200, 404, 403, 200, 429]


def test_of_simultaneous_calls_from_one_source_only_one_is_served(served):
    source = new_source()
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda _: served.server.post(HEALTH, source).status_code, range(8))
    assert sorted(statuses) == [200] + [429] * 7


def test_the_looser_allowance_runs_out_too_but_not_for_healthz(served):
    source = new_source()
    statuses = [served.server.post(tool_call("nothing"), source).status_code for _ in range(60)]
    assert statuses[:20] == [404] * 20
    assert 429 in statuses
    assert served.server.get("/healthz", source).status_code == 200


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"\xff",
        b"null",
        b"[" * 10_000,
        b'{"method": "\\ud800"}',
        b'{"id": 1, "result": {}}',
        [HEALTH],
        [],
    ],
    ids=range(9),
)
def test_malformed_json_and_batches_get_400(served, body):
    assert refused(served.server.post(body)) == 400


@pytest.mark.parametrize("version", ["2025-11-25", "2026-07-28"])
def test_a_repeated_key_cannot_pass_a_call_off_as_a_listing(served, version):
    meta = {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    call = json.dumps(HEALTH | {"params": {"name": "get_health", "_meta": meta}})
    headers = {"MCP-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": "get_health"}
    assert "structuredContent" in served.server.post(call, headers=headers).text
    assert (
        "structuredContent"
        not in served.server.post(call[:-1] + ', "method": "tools/list"}', headers=headers).text
    )


def test_an_oversized_body_gets_413_declared_or_not(served):
    padded = json.dumps(LIST).encode().ljust(16 << 10)
    assert served.server.post(padded).status_code == 200
    assert refused(served.server.post(iter([padded, b" "]))) == 413
    assert raw(served.server, POST + b"Content-Length: 999999999999\r\n\r\n").startswith(b"HTTP/1.1 413")


def test_slow_and_endless_requests_are_cut_off(served):
    requests = [POST + b"Content-Length: 9\r\n\r\n{", POST, b"", (POST + b"X: ").ljust((64 << 10) + 1, b"x")]
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda data: raw(served.server, data)[:12], requests)
    assert list(answers) == [b"HTTP/1.1 408", b"", b"", b"HTTP/1.1 400"]


def test_no_other_path_or_method_is_served(served):
    assert [refused(served.server.get(path)) for path in ("/index.json", "/metrics", "/mcp")] == [
        404,
        404,
        405,
    ]


def test_options_set_the_proxy_the_host_and_the_metrics_port(served):
    options = ["--trusted-proxy", "192.0.2.0/24", "--public-host", "gate.example.org", "--metrics-port", "0"]
    with PublicServer(served.root, *options) as server:
        forged = [server.post(HEALTH, headers={"X-Forwarded-For": new_source()}) for _ in range(2)]
        assert [response.status_code for response in forged] == [200, 429]
        hosts = ["gate.example.org", "other.example.org"]
        assert [server.post(LIST, headers={"Host": host}).status_code for host in hosts] == [200, 421]
        metrics = server.http.get(re.search(r"http\S+/metrics", server.banner)[0]).text
    assert 'uni_public_requests_total{name="get_health"} 1.0' in metrics
    assert 'uni_public_refusals_total{status="429"} 1.0' in metrics
    assert "metrics" not in served.server.banner


@pytest.mark.parametrize(
    ("index", "why"), [(None, "no readable index.json"), ('{"format": 2}', "has format 2")]
)
def test_a_root_without_our_index_is_refused_at_start_up(publishing, index, why):
    publishing.repo.write({"index.json": index})
    command = [sys.executable, "-m", "public_mcp.cli", "--root", publishing.repo.root, "--port", "0"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=PROJECT, timeout=60)
    assert done.returncode == 1
    assert why in done.stderr
