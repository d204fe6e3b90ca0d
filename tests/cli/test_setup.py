"""init, the config, tokens and doctor."""

import json
import subprocess
import sys

import pytest

from control_plane.config.load import load_config
from control_plane.errors import GateError
from tests.support.gate import BASE_FILES, LAUNCHER, LiveGate
from tests.support.repos import Repo


@pytest.fixture
def gate(tmp_path):
    gate = LiveGate(tmp_path, {"runs/red.sh": "exit 1\n"})
    with gate.http:
        yield gate


@pytest.mark.slow
def test_init_makes_private_state_outside_the_repository_and_never_overwrites(gate, tmp_path):
    repo = Repo.create(tmp_path / "other", BASE_FILES)
    before, env = repo.snapshot(), {"UNI_GATE_STATE": "", "XDG_STATE_HOME": str(tmp_path / "xdg")}
    shown = gate.cli("init", "--sandbox", "bwrap", "--repo", repo.root, env=env).stdout
    (state,) = (tmp_path / "xdg/uni-gate").iterdir()
    token = json.loads(shown[shown.index("{") :])["mcpServers"]["uni-gate"]["headers"][
        "Authorization"
    ].split()[1]
    assert f"UNI_GATE_AGENT_TOKEN={token}" in shown
    assert state.stat().st_mode & 0o777 == 0o700
    made = Repo(state).snapshot()
    assert "already has a gate" in gate.cli("init", cwd=repo.root / "docs", env=env, status=1).stderr
    assert (
        "inside the repository"
        in gate.cli("init", cwd=repo.root, env={"UNI_GATE_STATE": "state"}, status=1).stderr
    )
    assert "uni-gate init" in gate.cli("serve", env=env, status=1).stderr
    assert "--repo" in gate.cli("init", cwd=tmp_path, status=1).stderr
    assert (repo.snapshot(), Repo(state).snapshot()) == (before, made)


def test_the_config_is_read_as_people_save_it_and_the_environment_wins(tmp_path, monkeypatch):
    path = tmp_path / "config.toml"
    path.write_bytes(
        b"\xef\xbb\xbf\r\n[launcher]\r\ntimeout_seconds = 5\r\nprocesses = 7\r\nenv = {MIX_ENV = 'test'}"
    )
    monkeypatch.setenv("UNI_GATE_LAUNCHER__TIMEOUT_SECONDS", "9")
    monkeypatch.setenv("UNI_GATE_LAUNCHER__ENV", '{"NODE_ENV": "test"}')
    launcher = load_config(path).launcher
    assert (launcher.timeout_seconds, launcher.processes) == (9, 7)
    assert launcher.env == {"MIX_ENV": "test", "NODE_ENV": "test"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"[launcher]\ntimeout = 5\n", "launcher.timeout: unknown key"),
        (b"[approval]\nauto = true\n", "approval: unknown key"),
        (b"_env_prefix = 'X'\n", "_env_prefix: unknown key"),
        (b"[launcher]\nprocesses = 0\n", "launcher.processes"),
        (b"format = 2\n", "format"),
        (b"[launcher\n", "line 1"),
        ("[launcher]\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, cause):
    (tmp_path / "config.toml").write_bytes(text)
    with pytest.raises(GateError, match=cause):
        load_config(tmp_path / "config.toml")


def test_a_token_s_name_is_plain_and_held_by_one_live_token(gate):
    token = gate.add_token("ci", "agent")
    assert "exists" in gate.cli("token", "add", "ci", "--role", "operator", status=1).stderr
    assert "cannot be" in gate.cli("token", "add", "a|b", "--role", "agent", status=1).stderr
    gate.cli("token", "revoke", "ci")
    gate.cli("token", "revoke", "ci", status=1)
    gate.add_token("ci", "metrics")
    listed = gate.cli("--repo", gate.repo.root, "token", "list", "--json", cwd=gate.folder).stdout
    assert [(each["role"], bool(each["revoked_at"])) for each in json.loads(listed)["tokens"][2:]] == [
        ("agent", True),
        ("metrics", False),
    ]
    assert token not in listed


def test_doctor_starts_a_sandbox_and_names_the_fix_for_each_finding(gate):
    assert "PASS on the branch's tip" in gate.cli("doctor", "--launcher", LAUNCHER).stdout
    gate.state.chmod(0o755)
    gate.cli("token", "revoke", "operator")
    gate.repo.write({"evidence/gates.ndjson": "\noops\n"})
    findings = json.loads(gate.cli("doctor", "--launcher", "runs/red.sh", "--json", status=1).stdout)[
        "findings"
    ]
    found = {each["check"]: each for each in findings if each["how_to_fix"]}
    assert set(found) >= {"state", "tokens", "ledger", "launcher"}
    assert "chmod 700" in found["state"]["how_to_fix"]
    assert "[2]" in found["ledger"]["detail"]


def test_a_state_folder_that_cannot_be_looked_at_is_not_taken_for_no_gate(gate):
    database = gate.state / "state.sqlite3"
    database.unlink()
    database.symlink_to(database)  # A loop stops even root, which no mode would.
    assert str(database) in gate.cli("sync", status=1).stderr


def test_help_loads_none_of_the_slow_libraries():
    code = "import sys, control_plane.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"mcp", "git", "docker", "pydantic", "httpx2"} & set(loaded)


def test_doctor_does_not_take_a_launcher_that_cannot_start_for_a_red_test(open_gate):
    gate = open_gate({LAUNCHER: "#!/usr/bin/absent\n"})
    said = gate.cli("doctor", "--launcher", LAUNCHER, status=1).stdout
    assert "'/usr/bin/absent'.\n" in said and "awaits its change" not in said


def test_doctor_does_not_send_its_user_to_doctor(gate):
    gate.repo.write({"large/file": bytes(3 << 20)})
    copies = json.dumps([{"source": "large", "target": "large"}])
    env = {"UNI_GATE_LAUNCHER__DISK_MIB": "1", "UNI_GATE_LAUNCHER__COPIES": copies}
    said = gate.cli("doctor", status=1, env=env).stdout
    assert "launcher.disk_mib" in said and "uni-gate doctor" not in said


def test_doctor_names_the_untracked_folder_that_a_launcher_lacks(open_gate):
    launcher = 'exec .venv/run "$UNI_JUNIT_XML"\n'
    gate = open_gate({LAUNCHER: launcher})
    report = """echo '<testsuite><testcase name="a"/></testsuite>' >"$1"\n"""
    gate.repo.write({".venv/run": ("100755", report), "private/notes": "Not for launchers.\n"})
    said = gate.cli("doctor", "--launcher", LAUNCHER, status=1).stdout
    (line,) = [line.strip() for line in said.splitlines() if "read_only" in line]
    assert ("private" in line, "No report" in said) == (False, False)
    with (gate.state / "config.toml").open("a") as config:
        config.write(f"[launcher]\n{line}\n")
    gate.cli("doctor", "--launcher", LAUNCHER)
