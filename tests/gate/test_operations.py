"""Metrics, logs and the webhook."""

import json
import queue
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.gate import new_file
from tests.support.waiting import eventually

SHIPPED = Path(__file__).parents[2] / "deploy/prometheus"


def samples(gate):
    families = text_string_to_metric_families(gate.api("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_metrics_and_logs_tell_what_happened_and_hold_no_token(open_gate):
    gate = open_gate()
    labels = set(samples(gate))
    request_id = gate.land()["request_id"]
    gate.decide(gate.file(new_file("denied")), "deny")
    gate.file(new_file("waiting"))
    gate.propose(made_up_field="x", diff=new_file("refused"))
    gate.call("uni_propose_change", gate.arguments() | {"made_up_argument": 1})
    gate.api(f"/api/proposals?token={gate.operator_token}")
    found = samples(gate)
    assert set(found) == labels
    assert found["uni_gate_oldest_pending_age_seconds",] > 0
    assert {key for key, value in found.items() if value == 1} >= {
        ("uni_gate_landings_total", "PASS"),
        ("uni_gate_refusals_total", "evidence_bundle"),
        ("uni_gate_refusals_total", "other"),
        ("uni_gate_decisions_total", "approve"),
        ("uni_gate_decisions_total", "deny"),
        ("uni_gate_pending_requests",),
        ("uni_gate_stage_seconds_count", "sandbox"),
    }
    log = gate.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert [line["event"] for line in lines if line.get("request_id") == request_id][-1] == "landed"
    stored = b"".join(path.read_bytes() for path in gate.state.glob("state.sqlite3*"))
    for token in (gate.agent_token, gate.operator_token):
        assert token not in log
        assert token.encode() not in stored


@pytest.mark.needs("prometheus", "promtool")
def test_a_real_prometheus_scrapes_it_with_the_shipped_config(open_gate, tmp_path):
    gate = open_gate()
    gate.land()
    subprocess.run(["promtool", "check", "metrics"], input=gate.api("/metrics").content, check=True)
    (tmp_path / "token").write_text(gate.add_token("prometheus", "metrics"))
    config = (SHIPPED / "prometheus.yml").read_text().replace("15s", "1s")
    config = config.replace("/etc/prometheus/secrets/metrics-token", str(tmp_path / "token"))
    config = config.replace("control-plane:8095", gate.url.removeprefix("http://"))
    (tmp_path / "prometheus.yml").write_text(config.replace("alerts.yml", str(SHIPPED / "alerts.yml")))
    subprocess.run(["promtool", "check", "config", tmp_path / "prometheus.yml"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def scraped():
        with suppress(httpx2.TransportError):
            response = gate.http.get(f"http://{address}/api/v1/query?query=sum(uni_gate_landings_total)")
            return response.is_success and response.json()["data"]["result"]

    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            assert eventually(scraped)[0]["value"][1] == "1"
        finally:
            prometheus.kill()


def test_the_webhook_gets_a_link_and_no_diff_and_its_failure_blocks_nothing(open_gate):
    posts = queue.Queue()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(500)

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            gate = open_gate(
                env={"UNI_GATE_WEBHOOK__URL": f"http://127.0.0.1:{server.server_port}/secret-path"}
            )
            request_id = gate.land()["request_id"]
            bodies = [posts.get(timeout=60) for _ in range(2)]
            eventually(lambda: "webhook_failed" in gate.log.read_text())
        finally:
            server.shutdown()
    link = f"{gate.url}/requests/{request_id}"
    assert [(post["event"], post["verdict"], post["link"]) for post in map(json.loads, bodies)] == [
        ("pending", None, link),
        ("landed", "PASS", link),
    ]
    assert not any(b"blueberry" in body for body in bodies)
    assert "secret-path" not in gate.log.read_text()
