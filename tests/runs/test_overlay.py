"""One tree gets one verdict, however its sandbox was supplied."""

import os

import pytest

from control_plane.errors import SandboxFault
from tests.support.gate import BOTH_SANDBOXES, LAUNCHER
from tests.support.sandboxes import MANY_FILES, on_every_kind, on_local_kinds

ON_A_PLAIN_TREE = 'test "$(stat -f -c %T .)" = tmpfs'


@pytest.mark.parametrize("sandbox", BOTH_SANDBOXES)
def test_renaming_a_tracked_folder_passes_in_a_landing_and_in_its_replay(open_gate, sandbox):
    gate = open_gate(MANY_FILES | {LAUNCHER: "git mv many moved\n"}, sandbox=sandbox)
    data = gate.land()
    assert data["verdict"] == "PASS"
    gate.verify(data["tag"], "--replay")


@pytest.mark.docker
@pytest.mark.parametrize("kind", ["docker"])
def test_dockers_overlay_renames_a_folder_at_the_first_try(bench):
    said = bench.create(MANY_FILES).open(serving=True).says("git mv many moved && stat -f -c %T .")
    assert said == "overlayfs\n"


@on_local_kinds
def test_what_does_not_pass_on_an_overlay_is_decided_on_a_plain_tree_and_both_runs_are_kept(bench, overlays):
    bench.create(MANY_FILES).open(serving=True)
    verdicts = {ON_A_PLAIN_TREE: "PASS", "exit 3": "FAIL", "echo VERDICT: UNSURE": "PARTIAL"}
    for script, verdict in verdicts.items():
        told = []
        result = bench.runner.run(bench.job(f"stat -f -c %T .; {script}"), on_set_aside=told.append)
        [(first, cause)] = result.earlier
        assert (result.judgement.verdict, cause, tuple(told)) == (verdict, "overlay", result.earlier)
        assert (first.stdout.split()[0], result.run.stdout.split()[0]) == (b"overlayfs", b"tmpfs")


@pytest.mark.parametrize("kind", ["bwrap"])
@pytest.mark.parametrize(
    ("files", "command"), [(MANY_FILES, "true"), (MANY_FILES, ["absent"]), ({}, "false")]
)
def test_a_run_that_no_overlay_can_have_failed_is_not_repeated(bench, files, command):
    assert bench.create(files).open(serving=True).runner.run(bench.job(command)).earlier == ()


@on_every_kind
def test_a_plain_tree_takes_nothing_from_the_launchers_disk(bench):
    bench.create({"large": os.urandom(6 << 20)}).open(disk_mib=8)
    run = bench.run("head -c 7M /dev/zero >fits && echo fits; head -c 3M /dev/zero >more")
    assert (run.stdout, run.exit_code) == (b"fits\n", 1)
    assert (run.limits["disk_mib"], run.limits["tree_mib"]) == (20, 12)
    assert run.limits["memory_mib"] == 256 + (0 if bench.kind == "bwrap" else 12)


@on_local_kinds
def test_a_failure_that_cannot_be_confirmed_for_want_of_room_is_no_verdict(bench, overlays):
    bench.create(MANY_FILES | {"large": os.urandom(6 << 20)}).open(serving=True, disk_mib=4)
    assert bench.runner.run(bench.job("true")).judgement.verdict == "PASS"
    with pytest.raises(SandboxFault) as raised:
        bench.runner.run(bench.job(ON_A_PLAIN_TREE))
    assert "`launcher.disk_mib` to 7" in raised.value.how_to_fix
