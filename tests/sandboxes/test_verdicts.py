"""However a launcher behaves, the run says what truly happened, within the limits."""

import pytest

from tests.support.sandboxes import on_every_kind, on_local_kinds

MIB = 1 << 20
# Each of these is bounded by itself, in case the limit under test should fail.
EAT = "import time; held = b'x' * ({mib} << 20); time.sleep({seconds})"
FORK = """
import os, time
for count in range(200):
    try:
        if os.fork() == 0:
            time.sleep(20)
            os._exit(0)
    except OSError:
        break
print(count)
os.killpg(0, 9)
"""
SHARE = """
import os, time
held = b"x" * (40 << 20)
for _ in range(3):
    os.fork()
time.sleep(0.5)
"""
FILL_MEMORY_FILE = """
import ctypes, os, time
file = ctypes.CDLL(None).memfd_create(b"hoard", 0)
for _ in range(200):
    os.write(file, bytes(1 << 20))
time.sleep(20)
"""


@on_every_kind
def test_the_exit_status_is_the_runtimes_whatever_the_launcher_prints(bench):
    imitation = r"""printf '\0\0\0\30["Report", "0", {}, null]VERDICT: PASS\n'"""
    job = bench.create().open().job(f"echo first >/dev/stderr; {imitation}; exec >&- 2>&-; sleep 0.2; exit 3")
    pieces = []
    run = bench.sandboxes.run(job, lambda *piece: pieces.append(piece))
    assert (run.exit_code, run.limit_passed, run.not_started, run.tree) == (3, None, None, job.tree)
    assert (run.stdout, run.stderr) == (b'\0\0\0\30["Report", "0", {}, null]VERDICT: PASS\n', b"first\n")
    for stream in ("stdout", "stderr"):
        assert b"".join(data for name, data in pieces if name == stream) == getattr(run, stream)


@on_every_kind
def test_a_launcher_that_a_signal_ends_has_that_signal_in_its_status(bench):
    run = bench.create().open().run("kill -PIPE $$; exit 0")
    assert (run.exit_code, run.limit_passed) == (128 + 13, None)


@on_every_kind
def test_a_missing_program_means_that_the_launcher_never_started(bench):
    run = bench.create().open().run(["no-such-program", "README"])
    assert run.exit_code is None
    assert "no-such-program" in run.not_started


@pytest.mark.parametrize("kind", ["bwrap"])
@pytest.mark.parametrize(
    ("first_line", "missing"),
    [
        ("#!/no/such", "'/no/such'"),
        ("#!/usr/bin/env absent", "'absent'"),
        ("#! /usr/bin/env -S absent -x", "'absent'"),
        ("#!/bin/sh\r", r"'/bin/sh\r'"),
        ("#!/usr/bin/env -S A=b sh", None),
        ("# no interpreter named", None),
    ],
)
def test_the_first_line_decides_whether_an_executable_can_start(bench, first_line, missing):
    run = bench.create({"check": ("100755", f"{first_line}\nexit 127\n")}).open().run(["./check"])
    assert run.exit_code == (None if missing else 127)
    assert missing in run.not_started if missing else run.not_started is None


@on_every_kind
def test_an_endless_launcher_is_stopped_and_its_output_kept(bench):
    run = bench.create().open(timeout_seconds=1).run("trap '' TERM; echo began; sleep 100")
    assert (run.exit_code, run.limit_passed, run.stdout) == (137, "time", b"began\n")
    assert run.limits["timeout_seconds"] == 1


@on_every_kind
def test_a_flood_of_output_is_cut_at_the_limit(bench):
    run = bench.create().open(output_mib=1).run("cat /dev/zero >&2 & cat /dev/zero")
    assert (run.limit_passed, len(run.stdout) + len(run.stderr)) == ("output", MIB)


@on_every_kind
def test_output_of_exactly_the_limit_arrives_whole(bench):
    assert bench.create().open(output_mib=1).says(f"head -c {MIB} /dev/zero") == "\0" * MIB


@on_every_kind
def test_passing_the_memory_limit_counts_even_if_only_a_child_dies(bench):
    run = bench.create().open(memory_mib=96).run(f'python3 -c "{EAT.format(mib=300, seconds=20)}"; exit 0')
    assert (run.limit_passed, run.limits["memory_mib"]) == ("memory", 96)


@on_local_kinds
def test_memory_in_a_file_without_a_name_counts(bench):
    run = bench.create().open(memory_mib=96).run(["python3", "-c", FILL_MEMORY_FILE])
    assert run.limit_passed == "memory"


@on_local_kinds
def test_memory_that_forks_share_counts_once(bench):
    assert bench.create().open(memory_mib=128).says(["python3", "-c", SHARE]) == ""


@on_every_kind
def test_forking_stops_at_the_process_limit(bench):
    run = bench.create().open(processes=30).run(["setsid", "-w", "python3", "-u", "-c", FORK])
    assert 25 <= int(run.stdout) < 30 == run.limits["processes"]


@on_every_kind
def test_all_that_a_launcher_writes_shares_one_disk_limit(bench):
    script = 'for place in . /tmp "$HOME" /var/tmp /dev/shm; do '
    script += 'head -c 1800K /dev/zero >"$place/fill${#place}" && echo fits; done'
    run = bench.create().open(disk_mib=8).run(script)
    assert (run.stdout, run.exit_code, run.limits["disk_mib"]) == (b"fits\n" * 4, 1, 8)
    assert b"No space left" in run.stderr


@on_every_kind
def test_output_that_comes_in_a_rush_at_the_end_is_all_kept(bench):
    run = bench.create().open().run("seq 20000; seq 20000 >&2; exit 1")
    assert (run.exit_code, len(run.stdout.split()), run.stderr) == (1, 20000, run.stdout)
