"""The command that is signed is the one that the kernel would run."""

import json
import subprocess

import pytest

from control_plane.runs.command import interpreter_command
from tests.support.gate import BOTH_SANDBOXES, LAUNCHER, new_file
from tests.support.sandboxes import signed_run

FAILS_MIDWAY = "\nfalse\necho done\n"


@pytest.mark.parametrize("sandbox", BOTH_SANDBOXES)
def test_the_first_line_decides_with_its_options_whatever_the_mode(open_gate, sandbox):
    launchers = {
        "executable.sh": ("100755", "#!/bin/bash -e", ["/bin/bash", "-e"]),
        "plain.sh": ("100644", "#!/bin/bash -e", ["/bin/bash", "-e"]),
        "named.py": ("100644", "#!/usr/bin/env -S bash -e -u", ["/usr/bin/env", "-S bash -e -u"]),
        "no-suffix": ("100644", "#! /bin/sh\t-e ", ["/bin/sh", "-e"]),
    }
    files = {name: (mode, line + FAILS_MIDWAY) for name, (mode, line, _) in launchers.items()}
    gate = open_gate(files, sandbox=sandbox)
    for name, (_, _, command) in launchers.items():
        data = gate.land(new_file(f"{name}.txt"), launcher=name)
        run = signed_run(gate, data)
        assert (data["verdict"], run["exit_code"]) == ("FAIL", 1)
        assert run["command"][1:] == [*command[1:], f"./{name}"]


def test_a_configured_command_comes_before_the_first_line(open_gate):
    env = {"UNI_GATE_LAUNCHER__COMMANDS": json.dumps({"*.sh": ["sh"]})}
    gate = open_gate({LAUNCHER: "#!/bin/bash -e" + FAILS_MIDWAY}, env=env)
    data = gate.land()
    assert (data["verdict"], signed_run(gate, data)["command"]) == ("PASS", ["sh", f"./{LAUNCHER}"])


def test_a_first_line_that_cannot_work_is_refused_with_its_cause(open_gate):
    causes = {
        "byte order mark": b"\xef\xbb\xbf#!/bin/bash -e\n",
        "starts with a byte order mark": "#!/bin/bash -e\n".encode("utf-16"),
        "carriage return": b"#!/bin/bash -e\r\n",
        "longer than": b"#!/bin/bash -" + b"e" * 243 + b"\n",
        "not plain text": b"#!/bin/bash \xff\n",
        "is not plain text": b"#!/bin/bash\0 -e\n",
    }
    gate = open_gate({f"{number}.sh": content for number, content in enumerate(causes.values())})
    for number, cause in enumerate(causes):
        reply = gate.propose(launcher=f"{number}.sh")
        assert not reply["ok"]
        assert cause in json.dumps(reply)


def test_a_missing_interpreter_is_partial_and_named(open_gate):
    missing = {
        "/no/such -e": "such'",
        "bash": "'./bash'",
        "/usr/bin/env absent": "'absent'",
        "/usr/bin/env -S A=b absent -x": "'absent'",
        "/usr/bin/env bash -e": "`env -S`",
    }
    gate = open_gate({f"{number}.sh": f"#!{line}\n" for number, line in enumerate(missing)})
    for number, words in enumerate(missing.values()):
        data = gate.land(new_file(f"{number}.txt"), launcher=f"{number}.sh")
        assert data["verdict"] == "PARTIAL"
        assert words in signed_run(gate, data)["not_started"]


@pytest.mark.parametrize("rest", ["", " ", "\t<%s>", "  <%s>  a\tb \t", " <%s>\x0b", " <%s>" + "x" * 234])
@pytest.mark.parametrize("start", ["#!", "#! \t"])
def test_the_line_is_split_as_the_kernel_splits_it(tmp_path, start, rest):
    script = tmp_path / "script"
    script.write_text(f"{start}/usr/bin/printf{rest}"[:255] + "\n")
    script.chmod(0o755)
    ours = [*interpreter_command(script.read_bytes()), "./script"]
    assert subprocess.check_output(ours) == subprocess.check_output(["./script"], cwd=tmp_path)
