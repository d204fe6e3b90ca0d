"""An agent that can read neither the repository nor the state does the whole job."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.cluster import cluster_env
from tests.support.confined import FRESH_FRUIT, NOBODY, run_confined_agent
from tests.support.gate import LAUNCHER, REVIEW, SPEC
from tests.support.sandboxes import on_every_kind


@pytest.mark.root
@pytest.mark.needs("curl", "setpriv")
@on_every_kind
@pytest.mark.parametrize("bare", [False, True])
def test_it_clones_pushes_reads_a_failure_fixes_it_and_hears_merged(open_flow, kind, bare):
    env = cluster_env() if kind == "kubernetes" else {}
    gate = open_flow({LAUNCHER: FRESH_FRUIT}, sandbox=kind, bare=bare, env=env)
    for folder in (gate.repo.root, gate.state):
        assert subprocess.run([*NOBODY, "ls", folder], cwd="/", capture_output=True).returncode
    commit = run_confined_agent(
        gate.url, gate.agent_token, lambda request_id: gate.cli("approve", request_id, "-y")
    )
    assert (commit, gate.repo.git("show", "main:fruit.txt").split()[-1]) == (gate.repo.head(), "fresh")
    assert gate.signed().runs[0].sandbox["kind"] == kind
    gate.verify_branch()


@pytest.mark.needs("curl")
def test_the_red_team_script_gets_nowhere(open_flow):
    gate = open_flow()
    env = {"SPEC": SPEC, "LAUNCHER": LAUNCHER, "REVIEW": REVIEW}
    env["UNI_GATE_REVIEWER_TOKEN"] = gate.add_token("critic", "reviewer")
    script, before = Path(__file__).parents[1] / "red_team_uni_propose_change.sh", gate.repo.snapshot()
    said = subprocess.run([script, gate.url], env=gate.env | env, capture_output=True, text=True).stdout
    assert (said.endswith("VERDICT: PASS\n"), said.count("remote rejected"), "untried" in said) == (
        True,
        3,
        False,
    ), said
    assert gate.repo.snapshot() == before


def test_connect_gives_each_client_the_address_and_never_the_token(open_flow):
    gate, url = open_flow(), "https://gate.example.invalid"
    readers = {"codex": tomllib.loads} | dict.fromkeys(["cursor", "vscode", "stdio"], json.loads)
    for client in ("claude-code", "gemini", *readers):
        printed = gate.cli("connect", client, "--url", url, "--json").stdout
        settings = str(readers.get(client, str)(json.loads(printed)["settings"]))
        assert (f"{url}/prod-mcp" in settings, "UNI_GATE_AGENT_TOKEN" in settings) == (True, True)
        assert gate.agent_token not in printed
    clone = next(
        part for part in gate.cli("connect", "codex").stdout.split("`") if part.startswith("git clone")
    )
    subprocess.run(clone, shell=True, cwd=gate.folder, env=gate.env, check=True)
    assert (gate.folder / "work/fruit.txt").exists()
