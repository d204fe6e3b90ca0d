"""The operator's and the proposer's commands."""

import json
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.gate import EDIT, LAUNCHER, REVIEW, SPEC, UNI_GATE, new_file, running_gate
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("terminal")
PAPERS = ["--spec", SPEC, "--launcher", LAUNCHER, "--review", REVIEW]
NASTY = "\x1b]0;owned\x07\x1b[2J\x9b\u202e[red]x[/red]"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    files = {LAUNCHER: "cat nasty* 2>/dev/null; true\n", SPEC: f"# Fruit {NASTY}\n"}
    with running_gate(tmp_path_factory.mktemp("terminal"), files) as gate:
        yield gate


def on_a_terminal(gate, *args, typed="", secretly=False, env=None):
    ours, theirs = pty.openpty()
    env = (
        gate.env | {"NO_COLOR": "", "TERM": "xterm", "PAGER": "sed s/^/paged:/", "LINES": "10"} | (env or {})
    )
    with (
        subprocess.Popen(
            [*UNI_GATE, *args],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
            cwd=gate.repo.root,
            env=env,
        ),
        os.fdopen(ours, "r+b", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        if secretly:
            eventually(lambda: not termios.tcgetattr(ours)[3] & termios.ECHO)
        screen.write(typed.encode())
        with suppress(OSError):
            while piece := screen.read(65536):
                shown += piece
    return shown.decode()


def test_propose_checks_files_and_reports_through_its_exit_status(gate, tmp_path):
    assert "passes every check" in gate.cli("propose", *PAPERS, "--check", stdin=EDIT).stdout
    assert "refused (diff)" in gate.cli("propose", "-", *PAPERS, status=1).stdout
    (tmp_path / "change.patch").write_bytes(b"\xef\xbb\xbf" + EDIT.replace("\n", "\r\n").encode())
    relative = ["--spec", "specs/fruit.md", "--launcher", f"../{LAUNCHER}", "--review", REVIEW]
    done = gate.cli(
        "propose",
        tmp_path / "change.patch",
        *relative,
        "--wait",
        0,
        "--json",
        status=3,
        cwd=gate.repo.root / "docs",
    )
    request_id = json.loads(done.stdout)["data"]["request_id"]
    assert request_id[:8] in gate.cli("--repo", gate.repo.root, "pending", cwd=tmp_path).stdout
    assert "operator denied" in gate.cli("deny", request_id[:6], "--note", "No.").stdout
    assert gate.outcome(request_id)["note"] == "No."
    (tmp_path / "change.patch").write_bytes(EDIT.encode("utf-16"))
    assert "not UTF-8" in gate.cli("propose", tmp_path / "change.patch", *PAPERS, status=1).stderr


def test_approve_shows_the_change_and_asks(gate):
    request_id = gate.file(new_file("tests/test_new.py", "asked"))
    assert "Nobody answered" in gate.cli("approve", request_id, status=1).stderr
    shown = gate.cli("approve", request_id[:8], stdin="n\n", status=1).stdout
    assert shown.index("! tests/test_new.py") < shown.index("+asked") < shown.index("| merged_verdict: SIGN")
    assert gate.facts(request_id)["state"] == "pending"
    assert "PASS: the launcher exited" in gate.cli("approve", request_id[:8], stdin="y\n").stdout
    assert "already landed" in gate.cli("approve", request_id, "--yes", status=1).stderr
    logged = json.loads(gate.cli("log", "--json", "--verdict", "pass", "--search", request_id).stdout)[
        "proposals"
    ]
    assert [each["request_id"] for each in logged] == [request_id]
    assert json.loads(gate.cli("show", request_id, "--json").stdout).items() >= logged[0].items()


def test_no_control_character_of_a_diff_a_note_or_a_launcher_reaches_the_terminal(gate):
    request_id = gate.file(new_file('"nasty\\033[2J"', NASTY + "\rhidden").replace('b/"', '"b/'))
    shown = on_a_terminal(gate, "approve", request_id, "--note", NASTY, typed="y\n")
    shown += on_a_terminal(gate, "show", request_id) + on_a_terminal(gate, "show", request_id, "--json")
    assert (
        "paged:\x1b[32m+<U+001B>]0;owned<U+0007><U+001B>[2J<U+009B><U+202E>[red]x[/red]<U+000D>hidden"
        in shown
    )
    assert "PASS: " in shown
    ours = r"\x1b\[(?:[0-9;]*m|\?25[hl]|2K|1A)|\r"
    assert re.sub(ours, "", shown).replace("\n", "").replace("\t", "").isprintable()


def test_a_missing_token_is_asked_for_on_a_terminal(gate):
    shown = on_a_terminal(
        gate, "log", env={"UNI_GATE_OPERATOR_TOKEN": ""}, typed=gate.operator_token + "\n", secretly=True
    )
    assert "error" not in shown
    assert gate.operator_token not in shown


def test_a_wrong_token_id_or_address_is_named(gate):
    assert (
        "UNI_GATE_OPERATOR_TOKEN" in gate.cli("pending", env={"UNI_GATE_OPERATOR_TOKEN": ""}, status=1).stderr
    )
    assert (
        "role agent"
        in gate.cli("pending", env={"UNI_GATE_OPERATOR_TOKEN": gate.agent_token}, status=1).stderr
    )
    assert (
        "revoked"
        in gate.cli("propose", *PAPERS, stdin=EDIT, env={"UNI_GATE_AGENT_TOKEN": "x"}, status=1).stderr
    )
    assert "No request has" in gate.cli("show", "ffffffff", status=1).stderr
    assert "four characters" in gate.cli("deny", "a", status=1).stderr
    assert "not a request's id" in gate.cli("deny", "", status=1).stderr
    assert "uni-gate serve" in gate.cli("log", env={"UNI_GATE_URL": "no-scheme"}, status=1).stderr


@pytest.mark.slow
def test_the_demo_shows_a_push_a_merge_a_refusal_a_fail_a_public_read_and_a_verify(gate, tmp_path):
    shown = gate.cli("demo", cwd=tmp_path, env={"TMPDIR": str(tmp_path)}).stdout
    steps = [
        "refs/for/main/greeting",
        "rehearsal  FAIL",
        "tag      uni-authored/",
        "verdict: PASS",
        "agent: Spell the greeting right",
        "refused (diff)",
        "verdict: FAIL",
        ".intoto.json",
        "Verified uni-authored/",
    ]
    assert sorted(steps, key=shown.index) == steps
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_on_a_terminal_the_demo_asks_for_each_approval(gate):
    shown = on_a_terminal(gate, "demo", typed="y\nn\n", env={"LINES": "500"})
    assert (shown.count("pprove tree"), "operator denied" in shown, "verdict: FAIL" in shown) == (
        2,
        True,
        False,
    )


@pytest.mark.slow
def test_the_python_client_in_the_docs_works(gate):
    code = re.search(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/agents.md").read_text(), re.DOTALL
    )[1]
    command = [sys.executable, "-c", code, SPEC, LAUNCHER, REVIEW]
    done = subprocess.run(
        command, input=EDIT, env=gate.env | {"UNI_GATE_URL": gate.url}, capture_output=True, text=True
    )
    assert "'files': ['fruit.txt']" in done.stdout, done.stderr
