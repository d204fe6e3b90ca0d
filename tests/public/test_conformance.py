"""The official conformance scenarios that need no fixture tools, on both servers."""

import os
import re
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from control_plane.publishing.folder import start_folder
from tests.public.rig import NPX, LocalServer, PublicServer
from tests.support.gate import running_gate

pytestmark = [pytest.mark.slow, pytest.mark.needs("npx")]

SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"
SCENARIOS = {
    "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
    "2026-07-28": ["tools-list", "http-header-validation", "caching", "dns-rebinding-protection"],
}


def with_token(gate):
    """A proxy that adds the bearer token, which the suite cannot send, and changes nothing else."""

    def forward(handler):
        with closing(HTTPConnection(gate.url.removeprefix("http://"))) as upstream, suppress(ConnectionError):
            upstream.putrequest(handler.command, handler.path, skip_host=True, skip_accept_encoding=True)
            for name, value in [*handler.headers.items(), ("Authorization", f"Bearer {gate.agent_token}")]:
                upstream.putheader(name, value)
            upstream.endheaders(handler.rfile.read(int(handler.headers.get("Content-Length", 0))))
            with upstream.getresponse() as response:
                handler.send_response_only(response.status)
                for name, value in response.getheaders():
                    if name.lower() != "transfer-encoding":
                        handler.send_header(name, value)
                handler.send_header("Connection", "close")
                handler.end_headers()
                while piece := response.read1():
                    handler.wfile.write(piece)

    return LocalServer(forward)


@pytest.fixture(scope="session")
def suite_environment(tmp_path_factory):
    """The PATH that npx sets up, asked for once: npx takes longer to start than a scenario to run."""
    command = [*NPX, SUITE, "--call", "printenv PATH"]
    path = subprocess.check_output(command, text=True, cwd=tmp_path_factory.getbasetemp())
    return os.environ | {"PATH": path.strip()}


@pytest.fixture(scope="module", params=["public", "operator"])
def url(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "public":
        start_folder(folder)
        with PublicServer(folder, "--rate-window", "0", "--rate-burst", "1000") as server:
            yield server.url
    else:
        with running_gate(folder) as gate, with_token(gate) as proxy:
            yield f"{proxy.url}/prod-mcp"


@pytest.mark.parametrize(
    ("revision", "scenario"), [(key, name) for key in SCENARIOS for name in SCENARIOS[key]]
)
def test_the_scenario_passes(url, revision, scenario, suite_environment, tmp_path):
    command = ["conformance", "server", "--url", url, "--scenario", scenario, "--spec-version", revision]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=suite_environment)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed", done.stdout), done.stdout
