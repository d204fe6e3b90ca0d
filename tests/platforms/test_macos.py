"""The client commands and `verify` against a gate on Linux, from a Python that pretends to be on macOS."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import gate as support
from tests.support.flow import BY_HAND, FlowGate
from tests.support.gate import new_file, running_gate
from tests.support.repos import Repo

ON_MACOS = [sys.executable, "-P", str(Path(__file__).with_name("as_on_macos.py"))]
pytestmark = pytest.mark.xdist_group("macos")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with running_gate(tmp_path_factory.mktemp("macos"), kind=FlowGate, env=BY_HAND) as gate:
        yield gate


@pytest.fixture
def gate(served, monkeypatch):
    monkeypatch.setattr(support, "UNI_GATE", ON_MACOS)
    return served


@pytest.mark.slow
def test_a_change_is_proposed_decided_merged_and_verified_from_another_machine(gate, tmp_path):
    elsewhere = {"UNI_GATE_STATE": str(tmp_path / "none"), "UNI_GATE_URL": gate.url}
    clone = gate.clone()

    def says(*words, status=0):
        return gate.cli(*words, cwd=clone.root, env=elsewhere, status=status).stdout

    assert gate.url in says("connect", "claude-code")
    clone.commit({"fruit.txt": "quince\n"}, "Grow a quince")
    says("propose", "--wait", "0", status=3)
    [wanted] = [each["request_id"] for each in gate.api("/api/proposals?state=pending").json()["proposals"]]
    unwanted = gate.submit(new_file("weed"), "Sow a weed")
    assert "Grow a quince" in says("pending")
    assert "+quince" in says("show", wanted)
    gate.rehearsal(wanted)
    says("rerun", wanted)
    says("deny", unwanted, "--note", "No weeds")
    says("approve", wanted, "--yes")
    says("merge", wanted)
    assert "denied" in says("log")
    assert gate.repo.git("show", "main:fruit.txt") == "quince"

    Repo(tmp_path).git("clone", "-q", "--mirror", gate.repo.root, "mirror")
    check = ("verify", "--repo", tmp_path / "mirror", "--key", gate.public_key)
    assert len(json.loads(says(*check, "--all", "--json"))["landings"]) == 1
    says(*check, "--branch", "main")
    assert "needs Linux" in gate.cli(*check, "--all", "--replay", env=elsewhere, status=1).stderr


@pytest.mark.parametrize("command", ["token list", "audit", "sync"])
@pytest.mark.slow
def test_the_commands_on_a_state_folder_need_no_sandbox(gate, command):
    assert gate.cli(*command.split()).stdout


@pytest.mark.parametrize("command", ["serve", "init", "demo", "doctor"])
@pytest.mark.slow
def test_what_needs_a_sandbox_says_so_and_makes_nothing(gate, command, tmp_path):
    env = {"UNI_GATE_STATE": str(tmp_path / "state")} if command != "doctor" else {}
    done = gate.cli(command, env=env, status=1)
    assert "needs Linux" in done.stdout + done.stderr
    assert "make up" in done.stdout + done.stderr
    assert not list(tmp_path.iterdir())
