"""What works by hand works in a sandbox, or a hint names the line of config that it needs."""

import json
import shutil
import subprocess
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

from control_plane.runs.hints import config_hints
from tests.support.gate import LAUNCHER
from tests.support.repos import Repo
from tests.support.sandboxes import on_every_kind, on_local_kinds

on_bwrap = pytest.mark.parametrize("kind", ["bwrap"])
LOOK_UPS = """
import grp, os, pwd, socket, tempfile
print(pwd.getpwuid(0).pw_name, grp.getgrgid(0).gr_name)
pwd.getpwuid(os.getuid()), grp.getgrgid(os.getgid())
tempfile.mkstemp(dir="/var/tmp")
print(socket.getaddrinfo("localhost", 80, socket.AF_INET, flags=socket.AI_ADDRCONFIG)[0][4][0])
"""
OVER_IPV6 = """
import socket
if "lo" in open("/proc/net/if_inet6").read():
    socket.getaddrinfo("localhost", 80, socket.AF_INET6, flags=socket.AI_ADDRCONFIG)
"""
SANITIZED = "cc -fsanitize=address main.c && ./a.out"
# The file whose 42 the tests depend on comes first.
PROJECTS = {
    "pytest": {
        "answer.py": "ANSWER = 42\n",
        "test_answer.py": "from answer import ANSWER\n\ndef test_answer():\n    assert ANSWER == 42\n",
        LAUNCHER: "#!/bin/sh -e\nPYTHONPATH=modules /usr/bin/python3 -m pytest -q test_*\n",
    },
    "make": {
        "answer.c": "int answer(void) { return 42; }\n",
        "check.c": "int answer(void);\nint main(void) { return answer() != 42; }\n",
        "Makefile": "test: check\n\t./check\ncheck: check.o answer.o\n",
        LAUNCHER: "#!/bin/sh -e\nmake test\necho done\n",
    },
    "node": {
        "answer.js": "module.exports = 42\n",
        "answer.test.js": "require('assert').equal(require('./answer'), 42)\n",
        "package.json": '{"scripts": {"test": "node --test"}}\n',
        LAUNCHER: "#!/bin/sh -e\nnpm test --offline --no-update-notifier\necho done\n",
    },
}


@on_every_kind
def test_users_var_tmp_and_localhost_are_there(bench):
    assert bench.create().open().says(["python3", "-c", LOOK_UPS]) == "root root\n127.0.0.1\n"


@on_local_kinds
def test_localhost_is_found_over_ipv6_too(bench):
    assert bench.create().open().run(["python3", "-c", OVER_IPV6]).stderr == b""


@on_bwrap
@pytest.mark.needs("mvn", "chromium")
@pytest.mark.slow
def test_maven_and_chromium_start_without_the_files_that_may_hold_secrets(bench):
    said = bench.create().open(memory_mib=1024).says("mvn -v && chromium --version && find /etc/")
    assert "Apache Maven" in said and "Chromium" in said
    assert "settings.xml" not in said and "apikeys" not in said


def follow_hint(bench, command, **launcher):
    """The failed run's one hint is added to the config, and the command runs again."""
    [hint] = config_hints(bench.open(**launcher).config, bench.run(command), bench.repo.root)
    return bench.open(**launcher | tomllib.loads(hint)).run(command)


@on_bwrap
@pytest.mark.needs("cc")
def test_the_address_sanitizer_works_with_the_hinted_line_which_the_limits_show(bench):
    run = follow_hint(bench.create({"main.c": "int main(void) {}\n"}), SANITIZED)
    assert (run.exit_code, run.limits["ptrace"]) == (0, "allowed")
    leak = bench.run(SANITIZED, {"main.c": "#include <stdlib.h>\nint main(void) { return !malloc(9); }\n"})
    assert b"detected memory leaks" in leak.stderr


@on_every_kind
def test_every_kind_lets_a_launcher_be_traced_when_the_config_does(bench):
    trace_me = "import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"
    assert bench.create().open(allow_ptrace=True).says(["python3", "-c", trace_me]) == "0\n"


@on_bwrap
@pytest.mark.parametrize(
    ("command", "launcher"),
    [
        ("ls /etc/default/", {}),
        ("head -c 6M /dev/zero >fill", {"disk_mib": 4}),
        ("head -c 1500K /dev/zero", {"output_mib": 1}),
        ("for n in $(seq 14); do sleep 9 & done", {"processes": 10}),
    ],
)
def test_a_hint_is_the_line_that_makes_the_run_pass(bench, command, launcher):
    run = follow_hint(bench.create(), command, **launcher)
    assert (run.exit_code, run.limit_passed) == (0, None)


@on_bwrap
@pytest.mark.parametrize("command", ["false", "echo ENOSPC", "cat /etc/ssl/private/key", "ls /etc/absent"])
def test_there_is_no_hint_where_config_would_not_help_or_would_show_secrets(bench, command):
    assert config_hints(bench.create().open().config, bench.run(command), bench.repo.root) == []


@on_bwrap
def test_a_venv_s_own_python_is_hinted_unless_its_prefix_is_no_installation(bench):
    root, prefix = bench.create().repo.root, bench.folder / "python"
    Repo(prefix).write({"bin/python3": ("100755", "#!/bin/sh\n")})
    bench.repo.write({".venv/pyvenv.cfg": f"home = {prefix}/bin\r\n"})
    bench.repo.write({".venv/bin/python": ("120000", f"{prefix}/bin/python3")})
    venv = [{"source": ".venv", "target": ".venv"}]
    assert config_hints(bench.open(read_only=venv).config, bench.run(".venv/bin/python"), root) == []
    Repo(prefix).write({"lib/python3.15/os.py": ""})
    assert follow_hint(bench, ".venv/bin/python", read_only=venv).exit_code == 0


@pytest.mark.needs("make", "cc", "npm")
@pytest.mark.parametrize("tool", PROJECTS)
@pytest.mark.slow
def test_a_project_gets_one_verdict_by_hand_in_a_landing_and_in_a_replay(open_gate, tmp_path, tool):
    modules, files = tmp_path / "modules", PROJECTS[tool]
    modules.mkdir()
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        shutil.copytree(Path(find_spec(name).origin).parent, modules / name)
    shutil.copy(find_spec("py").origin, modules)
    folders = [{"source": str(modules), "target": "modules"}]
    node = Path(shutil.which("node")).resolve().parents[1]
    env = {"UNI_GATE_LAUNCHER__ENV": json.dumps({"PATH": f"{node}/bin:$PATH"})}
    if not node.is_relative_to("/usr"):
        folders.append({"source": str(node), "target": str(node)})
    gate = open_gate(files, env=env | {"UNI_GATE_LAUNCHER__READ_ONLY": json.dumps(folders)})
    name, text = next(iter(files.items()))
    for value, verdict in (("6 * 7", "PASS"), ("41", "FAIL")):
        diff = f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{text}+{text.replace('42', value)}"
        clone = tmp_path / verdict
        gate.repo.git("clone", "-q", ".", clone)
        Repo(clone).git("apply", stdin=diff.encode())
        (clone / "modules").symlink_to(modules)
        by_hand = subprocess.run(["sh", "-e", LAUNCHER], cwd=clone, capture_output=True)
        data = gate.land(diff)
        assert data["verdict"] == ("FAIL" if by_hand.returncode else "PASS") == verdict, by_hand
        gate.verify(data["tag"], "--replay")
