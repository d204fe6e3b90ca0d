"""`make up`, with the five-argument call."""

import json
import re
from hashlib import sha256

import pytest

from tests.deploy.stack import GATE, MARKS, OWNER, PROMETHEUS, PUBLIC, Stack
from tests.support.gate import EDIT, LAUNCHER, REVIEW, SPEC, UNI_GATE
from tests.support.waiting import eventually

pytestmark = MARKS


@pytest.fixture(scope="module")
def stack(checkout, tmp_path_factory):
    with Stack(checkout, tmp_path_factory.mktemp("compose")).running() as stack:
        yield stack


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
