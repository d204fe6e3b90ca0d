"""`make up` on the real engine, for a repository that belongs to another user. Needs .ci/wheel-base.sh."""

import json
import os
import re
import secrets
import shutil
import subprocess
from hashlib import sha256

import pytest

from tests.support.gate import BASE_FILES, EDIT, LAUNCHER, REVIEW, SPEC, UNI_GATE, eventually
from tests.support.repos import Repo

pytestmark = [
    pytest.mark.docker,
    pytest.mark.slow,
    pytest.mark.needs("curl", "nsenter", "prometheus"),
    pytest.mark.xdist_group("compose"),
    pytest.mark.timeout(600),
]

OWNER = 4321
GATE, PUBLIC, PROMETHEUS = "http://127.0.0.1:8095", "http://127.0.0.1:8096", "http://127.0.0.1:9090"
PROMETHEUS_IMAGE = """
FROM {base}
COPY prometheus /bin/
RUN install -d -o nobody /prometheus
USER nobody
CMD ["prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
"""


class Stack:
    def __init__(self, checkout, folder):
        self.checkout, self.folder = checkout, folder
        self.name = f"uni-test-{secrets.token_hex(4)}"
        self.repo = Repo.create(folder / "a repo $here", BASE_FILES)
        self.env = os.environ | {"XDG_STATE_HOME": str(folder / "state")}
        self.run("chown", "-R", f"{OWNER}:{OWNER}", self.repo.root)
        base = os.environ["UNI_GATE_SANDBOX__BASE_IMAGE"]
        (folder / "image").mkdir()
        shutil.copy(shutil.which("prometheus"), folder / "image")
        dockerfile = PROMETHEUS_IMAGE.format(base=base)
        self.run("docker", "build", "-t", self.name, "-f", "-", folder / "image", stdin=dockerfile)
        (checkout / ".env").write_text(
            f"COMPOSE_PROJECT_NAME={self.name}\nCOMPOSE_PROFILES=prometheus\nUNI_PROMETHEUS_IMAGE={self.name}\n"
            f"BASE={os.environ['UNI_TEST_WHEEL_BASE']}\nCONTROL_PLANE_BASE={base}"
        )

    def run(self, *command, status=0, stdin="", cwd=None):
        options = {"cwd": cwd or self.checkout, "env": self.env, "capture_output": True, "text": True}
        done = subprocess.run(list(map(str, command)), input=stdin, **options)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def up(self):
        return self.run("deploy/up.sh", self.repo.root).stdout

    def compose(self, *arguments, **options):
        return self.run("docker", "compose", *arguments, **options)

    def inside(self, service, *command, **options):
        tokens = (
            ["-e", "UNI_GATE_AGENT_TOKEN", "-e", "UNI_GATE_OPERATOR_TOKEN"] if service != "public" else []
        )
        return self.compose("exec", "-T", *tokens, service, *command, **options)

    def on_host(self, *command, **options):
        """The engine publishes ports on the loopback of its own network namespace."""
        netns = os.environ["UNI_TEST_ENGINE_NETNS"]
        return self.run("nsenter", f"--net={netns}", *command, **options).stdout

    def inspect(self, service):
        container = self.compose("ps", "--quiet", service).stdout.strip()
        return json.loads(self.run("docker", "inspect", container).stdout)[0]

    def ask_public(self, tool, **arguments):
        """As a stranger would, waiting when told to."""
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments},
        }
        curl = [
            "curl",
            "--silent",
            "--fail",
            "--retry",
            "3",
            "-H",
            "Accept: application/json, text/event-stream",
        ]
        reply = self.on_host(*curl, "--json", json.dumps(call), f"{PUBLIC}/mcp")
        return json.loads(reply)["result"]["structuredContent"]["result"]


@pytest.fixture(scope="module")
def stack(checkout, tmp_path_factory):
    stack = Stack(checkout, tmp_path_factory.mktemp("compose"))
    try:
        first_words = stack.up()
        stack.env |= dict(re.findall(r"(UNI_GATE_\w+_TOKEN)=(\S+)", first_words))
        [stack.config] = re.findall(r"^Config: +(.+)", first_words, re.MULTILINE)
        yield stack
    finally:
        print(stack.compose("logs", status=None).stdout)
        stack.compose("down", "--volumes", "--rmi", "all", status=None)


@pytest.fixture(scope="module")
def landed(stack):
    propose = ["uni-gate", "propose", "--spec", SPEC, "--launcher", LAUNCHER, "--review", REVIEW, "--json"]
    filed = json.loads(stack.inside("control-plane", *propose, "--wait", "0", stdin=EDIT, status=3).stdout)
    approve = ["uni-gate", "approve", filed["data"]["request_id"], "--yes", "--json"]
    return json.loads(stack.inside("control-plane", *approve).stdout)


def test_a_change_lands_and_all_that_it_writes_belongs_to_the_repositorys_owner(stack, landed):
    assert landed["verdict"] == "PASS"
    assert "blueberry" in stack.inside("control-plane", "git", "show", f"{landed['tag']}:fruit.txt").stdout
    assert "docker" in stack.repo.read(landed["receipt_path"])
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in stack.repo.root.rglob("*")} == {
        (OWNER, OWNER)
    }


def test_a_stranger_verifies_the_landing_from_the_public_server_alone(stack, landed):
    listed = {each["path"]: each["sha256"] for each in stack.ask_public("list_evidence_bundles")["bundles"]}
    receipt, attestation = (
        stack.ask_public("read_evidence_bundle", bundle_sha=listed[path])["content"]
        for path in (landed["receipt_path"], landed["receipt_path"].removesuffix(".md") + ".intoto.json")
    )
    assert sha256(receipt.encode()).hexdigest() == landed["receipt_sha256"]
    (stack.folder / "attestation.json").write_text(attestation)
    key = stack.config.replace("config.toml", "public-key.pem")
    verify = ["verify", "--attestation", "attestation.json", "--key", key, "--json"]
    [report] = json.loads(stack.run(*UNI_GATE, *verify, cwd=stack.folder).stdout)["landings"]
    assert (report["tag"], report["verdict"]) == (landed["tag"], "PASS")
    stack.inside("control-plane", "uni-gate", "verify", "--all", "--key", key)


def test_both_red_team_scripts_pass(stack, landed):
    assert "PASS" in stack.on_host("tests/red_team_uni_public_mcp.sh", PUBLIC)
    paths = ["env", f"SPEC={SPEC}", f"LAUNCHER={LAUNCHER}", f"REVIEW={REVIEW}"]
    assert "PASS" in stack.on_host(*paths, "tests/red_team_uni_propose_change.sh", GATE)


def test_the_public_container_can_write_nowhere(stack):
    for path in ("/srv/public/new", "/srv/public/root/new", "/tmp/new", "/opt/public/new"):
        assert "Read-only file system" in stack.inside("public", "touch", path, status=1).stderr
    assert [mount["Destination"] for mount in stack.inspect("public")["Mounts"]] == ["/srv/public"]
    status = stack.inside("public", "cat", "/proc/1/status").stdout
    assert re.search(r"Uid:\t65534\b.*CapBnd:\t0+\n.*NoNewPrivs:\t1", status, re.DOTALL)


def test_the_public_container_cannot_reach_the_control_plane_though_its_neighbour_can(stack):
    [network] = stack.inspect("control-plane")["NetworkSettings"]["Networks"].values()
    call = ["python3", "-c", f"import socket; socket.create_connection(('{network['IPAddress']}', 8095), 3)"]
    stack.inside("prometheus", *call)
    assert "timed out" in stack.inside("public", *call, status=1).stderr


def test_the_public_image_has_no_git_no_docker_client_and_no_control_plane(stack):
    names = ("git", "docker", "control_plane", "sandbox_worker", "uni-gate")
    folders = [
        word for name in names for word in ("-o", "-ipath", f"/opt/*/{name}", "-o", "-ipath", f"*/bin/{name}")
    ]
    find = ["find", "/opt", "/usr", *folders[1:]]
    assert stack.inside("public", *find).stdout == ""
    assert {line.rpartition("/")[2] for line in stack.inside("control-plane", *find).stdout.split()} == set(
        names
    )


def test_ports_are_on_loopback_and_the_tunnel_is_off(stack):
    services = [json.loads(line) for line in stack.compose("ps", "--format", "json").stdout.splitlines()]
    assert {each["Service"]: [port["URL"] for port in each["Publishers"]] for each in services} == {
        name: ["127.0.0.1"] for name in ("control-plane", "public", "prometheus")
    }


def test_prometheus_scrapes_the_control_plane(stack):
    def answers():
        return stack.on_host("curl", "--silent", f"{PROMETHEUS}/api/v1/targets", status=None)

    eventually(lambda: '"health":"up"' in answers(), 90)


def test_a_second_up_keeps_the_state_and_prints_no_token(stack, landed):
    assert "TOKEN" not in stack.up()
    assert landed["tag"] in stack.inside("control-plane", "uni-gate", "log", "--json").stdout


def test_the_public_server_serves_receipts_with_the_control_plane_down(stack, landed):
    stack.compose("stop", "control-plane")
    try:
        served = stack.ask_public("read_evidence_bundle", bundle_sha=landed["receipt_sha256"])
        assert served["content"] == stack.repo.read(landed["receipt_path"])
    finally:
        stack.compose("up", "--wait", "control-plane")
