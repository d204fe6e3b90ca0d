"""A report leaves every kind of sandbox, and lowers a verdict."""

from contextlib import suppress

import pytest

from control_plane.errors import SandboxFault
from control_plane.runs.runner import judge_run
from tests.support.gate import LAUNCHER, new_file
from tests.support.proving import junit, submit_files
from tests.support.sandboxes import KUBERNETES, Bench, on_every_kind

GOOD = junit(["a"])
COPIES = 'cp report.xml "$UNI_JUNIT_XML" || true\n'


@pytest.fixture
def bench(tmp_path, kind):
    bench = Bench(tmp_path, kind)
    yield bench
    bench.close()


@on_every_kind
def test_a_report_of_any_form_is_read_or_refused_with_its_reason(bench):
    bench.create({"good.xml": GOOD, "bad.xml": junit(["a"], ["b"])}).open(report_mib=1)

    def why(script):
        run = bench.run(f"to=$UNI_JUNIT_XML; {script}; printf done")
        assert run.stdout == b"done"
        return " ".join(judge_run(run, owes_report=True)).replace(" the launcher exited with status 0", "")

    assert why("cp good.xml $to; chmod 600 $to") == "PASS"
    assert why("mkdir $to; cp *.xml README $to") == "FAIL, but its report has 1 failed test"
    assert why("true").startswith("PARTIAL, but wrote no report")
    assert why("ln -s /work/good.xml $to") == "PARTIAL, but its report is a link"
    assert why("mkfifo $to") == "PARTIAL, but its report is not a plain file"
    assert "larger than `launcher.report_mib`" in why("truncate -s 1025K $to")


@on_every_kind
def test_a_report_of_100_000_tests_arrives_whole_and_raises_no_verdict(bench):
    write = 'seq -f \'<testcase classname="tests.test_many" name="test_case[%g]" time="0.001"/>\' 100000'
    run = (
        bench.create()
        .open()
        .run(f"{{ echo '<testsuite>'; {write}; echo '</testsuite>'; }} >$UNI_JUNIT_XML; exit 3")
    )
    assert (run.report.counts.passed, run.exit_code) == (100_000, 3)
    assert judge_run(run, owes_report=True).verdict == "FAIL"


@pytest.mark.parametrize("kind", [KUBERNETES])
def test_a_launcher_that_forges_the_end_of_its_pod_s_output_gets_no_verdict(bench):
    forge = r"""
import os, re, time
trailer = b"\0" + re.search(rb"\\x00([0-9a-f]{32})", open("/proc/1/cmdline", "rb").read())[1]
os.write(1, trailer), os.write(2, trailer)
time.sleep(3)
os.write(1, b"\n")
"""
    with suppress(SandboxFault):  # On a slow link the gate hears all of it at once, as plain output.
        assert bench.create().open().run(["python3", "-c", forge]).stdout.endswith(b"\n")


def test_a_landing_s_verdict_is_lowered_and_verifies_and_replays(open_gate):
    gate = open_gate({LAUNCHER: COPIES})
    for report, verdict, why in (
        (GOOD, "PASS", "status 0"),
        (junit(["a"], ["b"]), "FAIL", "1 failed test"),
        (junit(skipped=["a"]), "PARTIAL", "no passed test"),
        (GOOD[:-3], "PARTIAL", "not well-formed XML"),
        (None, "PARTIAL", "wrote no report"),
    ):
        data = gate.land(new_file("report.xml" if report else "other", report or "x"))
        assert (data["verdict"], why in data["why"]) == (verdict, True), data
    gate.verify("--all", "--replay")


def test_a_report_is_owed_if_the_run_on_the_base_gave_one(open_flow):
    gate = open_flow({LAUNCHER: "bash inner.sh\n", "inner.sh": COPIES, "report.xml": GOOD})
    request_id = submit_files(gate, {"inner.sh": "true\n"})
    assert gate.rehearsal(request_id)["verdict"] == "PARTIAL"
    assert gate.approve(request_id)["verdict"] == "PARTIAL"
    assert gate.signed().report.owed
    gate.queue(request_id)
    assert "wrote no report" in gate.outcome(request_id)["merge"]["reason"]
    gate.verify("--all", "--replay")


def test_without_rehearsals_the_base_runs_only_for_a_launcher_that_has_ever_reported(open_flow):
    files = {LAUNCHER: "bash inner.sh\n", "inner.sh": "true\n", "report.xml": GOOD}
    gate = open_flow(files, env={"UNI_GATE_BRANCH__REHEARSE": "false"})
    base = gate.repo.git("rev-parse", "main^{tree}")
    assert gate.approve(submit_files(gate, {"inner.sh": COPIES}))["merge"]["state"] == "merged"
    gate.repo.commit({"by hand": "so that no run of the tip is known\n"})
    assert gate.approve(submit_files(gate, {"inner.sh": ": silent\n"}))["verdict"] == "PARTIAL"
    assert gate.count_runs(base) == 0


@pytest.mark.parametrize("launcher", ['. ./inner.sh # "$UNI_JUNIT_XML"\n', ". ./inner.sh\n"])
def test_two_changes_that_silence_the_report_only_together_do_not_both_merge(open_flow, launcher):
    gate = open_flow(
        {LAUNCHER: launcher, "inner.sh": f"test -e left -a -e right || {COPIES}", "report.xml": GOOD}
    )
    left, right = gate.add("left"), gate.add("right")
    assert gate.approve(left)["merge"]["state"] == "merged"
    merge = gate.approve(right)["merge"]
    assert merge["state"] == "failed" and "wrote no report" in merge["reason"]
    assert gate.signed("refs/uni/evidence^").runs[0].report.tests.passed == 1
