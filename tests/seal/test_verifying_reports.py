"""A verdict that its report should have lowered does not verify, even if it is truly signed."""

import pytest

from control_plane.record.format2 import Counts
from control_plane.record.proof import Proof
from control_plane.record.report import Report, report_facts
from tests.seal.rig import altered, attempt, attempt_at, digest

GREEN, RED = Report.of({}, [], ["a"]), Report.of({"b": "no"}, [], ["a"])
LOWERING = [
    (RED, "FAIL"),
    (Report.of({}, ["a"], []), "PARTIAL"),
    (Report(None, unreadable="is empty"), "PARTIAL"),
    (None, "PARTIAL"),
]


@pytest.fixture(scope="module")
def landed(rig):
    approved = rig.approve({"more.txt": "tested\n"}, "owing.sh")
    proof = Proof(compared=True, dropped=["a"]).model_dump_json().encode()
    return rig.land(approved, [attempt_at(approved, report=GREEN, owed=True)], proof=proof)


@pytest.fixture(scope="module")
def merged(rig, landed):
    stack = rig.stack([landed])
    run = attempt(stack.layers[0].tree, launcher="owing.sh", report=GREEN, owed=True)
    return rig.merge(stack, {"owing.sh": [run]}, branch_launcher=None)


def content_of(report):
    return report.content if report and report.counts else None


def test_the_true_entries_hold(rig, landed, merged):
    rig.assert_holds(landed)
    rig.assert_holds(merged)


@pytest.mark.parametrize(("report", "verdict"), LOWERING)
def test_a_pass_must_have_been_lowered_by_its_report(rig, landed, merged, report, verdict):
    facts, cause = report_facts(report, owed=True), f"is PASS, but should be {verdict}"
    rig.assert_refused(rig.forge(landed, {"tests.json": content_of(report)}, report=facts), "verdict", cause)
    runs = [altered(merged.facts.runs[0], report=facts)]
    rig.assert_refused(rig.forge(merged, {"tests.1.json": content_of(report)}, runs=runs), "runs", cause)


def test_the_counts_must_be_those_of_the_stored_tests(rig, landed):
    report = altered(landed.facts.report, sha256=digest(RED.content))
    assert report.tests == Counts(passed=1, failed=0, skipped=0)
    rig.assert_refused(
        rig.forge(landed, {"tests.json": RED.content}, report=report), "verdict", "count of tests"
    )
    rig.assert_refused(rig.forge(landed, {"tests.json": RED.content}), "evidence hashes", "tests.json")


def test_a_launcher_that_names_the_report_cannot_be_said_not_to_owe_it(rig, landed, merged):
    excused = report_facts(None, owed=False)
    rig.assert_refused(
        rig.forge(landed, {"tests.json": None}, report=excused), "file hashes", "owes a report"
    )
    runs = [altered(merged.facts.runs[0], report=excused)]
    rig.assert_refused(rig.forge(merged, {"tests.1.json": None}, runs=runs), "runs", "owes a report")


@pytest.mark.parametrize("claim", [{"dropped": 0}, {"finished": True}])
def test_the_proof_s_counts_must_be_those_of_the_stored_proof(rig, landed, claim):
    forged = rig.forge(landed, proof=altered(landed.facts.proof, **claim))
    rig.assert_refused(forged, "verdict", "The attested proof")
    rig.assert_refused(rig.forge(landed, {"proof.json": b"{}"}), "evidence hashes", "proof.json")
