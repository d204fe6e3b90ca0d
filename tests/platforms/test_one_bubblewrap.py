"""Where a bubblewrap cannot start inside another, as under Ubuntu's AppArmor profile.

Here the kernel refuses it for another reason: the `bwrap` on PATH turns off user namespaces for its children.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from control_plane.errors import SandboxFault
from control_plane.sandboxes.bwrap.nesting import can_nest
from control_plane.sandboxes.bwrap.runtime import installed
from tests.platforms.promises import REPORTING, each_promise, land_with_a_report
from tests.sandboxes.test_supply import UNPRIVILEGED_SERVER
from tests.support.sandboxes import MANY_FILES, Bench

BWRAP = shutil.which("bwrap")
LIKE_ANY_SYSTEM = """
import os, pty
ours, theirs = pty.openpty()
os.write(ours, b"typed\\n")
typed = open(os.ttyname(theirs)).readline()
print(typed, os.getcwd(), os.path.realpath("/tmp"), file=open("/dev/stdout", "w"))
os.makedirs("a/b"), os.rename("a/b", "b"), os.link("README", "b/again")
"""


@pytest.fixture
def open_folder():
    """A root server's single bubblewrap is not root, and must reach what it mounts."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(autouse=True)
def bwrap(open_folder, monkeypatch):
    program = open_folder / "bwrap"
    program.write_text(f'#!/bin/sh\nexec {BWRAP} --unshare-user --disable-userns "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{open_folder}:{os.environ['PATH']}")
    installed.cache_clear()
    yield program
    installed.cache_clear()


@pytest.fixture
def bench(open_folder):
    (open_folder / "bench").mkdir()
    with closing(Bench(open_folder / "bench", "bwrap")) as bench:
        yield bench


def test_nesting_really_fails_here_and_nowhere_else(bwrap):
    one = ["--unshare-user", "--dev-bind", "/", "/"]
    nested = subprocess.run([bwrap, *one, BWRAP, *one, "true"], capture_output=True, text=True)
    assert nested.returncode
    assert "namespace" in nested.stderr
    assert (can_nest(str(bwrap)), can_nest(BWRAP)) == (False, True)


@each_promise
def test_one_bubblewrap_keeps(bench, promise):
    promise(bench)


@pytest.mark.slow
def test_a_change_lands_with_its_report_and_doctor_says_what_is_slower(open_gate):
    gate = open_gate(REPORTING | MANY_FILES)
    assert land_with_a_report(gate)["sandbox"]["layout"] == "single"
    assert "cannot start inside another" in gate.cli("doctor").stdout


def test_owning_the_root_folder_gives_a_launcher_no_way_to_change_it(bench):
    attempts = ["touch /new", "mv /tmp /old", "rm /bin", "rm /dev/fd", "mkdir /var/new", "echo >>/etc/passwd"]
    script = "chmod 777 / /dev /var; " + "".join(f"({each}) && echo '{each}'; " for each in attempts)
    assert bench.create().open().says(script + "! touch /dev/.own/shm/new") == ""


def test_terminals_paths_and_links_are_as_on_any_system(bench):
    assert bench.create().open().says(["python3", "-c", LIKE_ANY_SYSTEM]) == "typed\n /work /tmp\n"


def test_a_server_that_is_not_root_has_every_limit(bench):
    done = subprocess.run([sys.executable, "-c", UNPRIVILEGED_SERVER, bench.folder], capture_output=True)
    assert done.stdout.split() == [b"changed", b"tmpfs", b"memory", b"1", b"True"], done.stderr


def test_where_not_even_one_starts_the_cause_is_shown(bwrap):
    bwrap.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    with pytest.raises(SandboxFault, match="cannot make a sandbox here: bwrap: setting up uid map"):
        can_nest(str(bwrap))
