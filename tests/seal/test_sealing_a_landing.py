"""What the seal signs of a landing, and what it refuses to sign."""

import base64
import json
from dataclasses import replace

import pytest

from control_plane.errors import GateError, SandboxFault
from control_plane.landing.review import review_of
from control_plane.record.format2 import LostEntry
from control_plane.record.sealing import seal_gap
from control_plane.state.request import Review, Signature
from tests.seal.rig import (
    APPROVED,
    FILES,
    HIGH,
    LOW,
    PROPOSED,
    SEALED,
    STARTED,
    altered,
    attempt_at,
    digest,
    with_change,
    with_request,
)


def test_a_landing_holds_the_approved_tree_on_its_base_and_all_its_evidence(rig):
    entry, change = rig.landings[0], rig.first.request.change
    landing, files = entry.facts, rig.files(entry)
    shown = rig.repo.git("log", "-1", "--format=%T %P%n%B", f"{landing.tag_object}^{{commit}}")
    message = "UNI-authored: spec.md\n\nLabTeamReview: refs/uni/evidence:review.md"
    assert shown == f"{change.tree} {rig.base}\n{message}"
    assert files.pop("receipt.md") == entry.receipt
    assert files.pop("attestation.intoto.json") == entry.attestation
    assert files.pop("review.md").endswith(b"---\nLooks right.\n")
    assert files == {
        "change.patch": rig.first.payload.diff,
        "bundle.json": b"{}",
        "message.txt": b"Renew the files\n\nThey were old.\n",
        "stdout": b"out\n",
        "stderr": b"err\n",
    }
    assert (landing.proposer, landing.approval.by, landing.branch) == ("agent@lab", "olga", "main")
    times = (landing.proposed_at, landing.started_at, landing.approval.at, landing.landed_at)
    assert times == (PROPOSED, STARTED, APPROVED, SEALED)
    rig.assert_holds(entry)


def test_the_standard_fields_say_what_was_tested(rig):
    entry = rig.land(rig.first, [attempt_at(rig.first, exit_code=1)])
    statement = json.loads(base64.b64decode(json.loads(entry.attestation)["payload"]))
    subject = {"gitCommit": entry.facts.commit, "gitTree": rig.first.request.change.tree}
    assert statement["subject"] == [
        {"name": rig.first.request.change.tag, "digest": subject},
        {"name": "receipt.md", "digest": {"sha256": digest(entry.receipt)}},
        {"name": "change.patch", "digest": {"sha256": digest(rig.first.payload.diff)}},
    ]
    del statement["predicate"]["uniLanding"]
    assert statement["predicate"] == {
        "result": "FAILED",
        "failedTests": ["one.sh"],
        "configuration": [
            {"name": path, "digest": {"sha256": digest(FILES[path])}} for path in ("spec.md", "one.sh")
        ],
    }


def test_a_landing_without_a_title_signs_none_and_follows_the_entry_before(rig):
    first, second = rig.landings
    assert second.facts.message_sha256 is None
    assert "message.txt" not in rig.files(second)
    assert rig.entry(second).parents == [first.commit, second.facts.commit]


@pytest.mark.parametrize("tree", [LOW[:40], HIGH[:40]])
def test_a_run_of_another_tree_is_not_sealed(rig, tree):
    with pytest.raises(SandboxFault, match=f"derived the tree {tree}"):
        rig.land(rig.first, [attempt_at(rig.first, tree=tree)])


@pytest.mark.parametrize(
    ("path", "seen"), [("kept.txt", LOW), ("new.txt", HIGH), ("new.txt", None), ("gone.txt", LOW)]
)
def test_a_run_that_saw_other_bytes_is_not_sealed(rig, path, seen):
    files = attempt_at(rig.first).run.files | {path: seen}
    with pytest.raises(SandboxFault, match=f"{path} did not hold the approved bytes"):
        rig.land(rig.first, [attempt_at(rig.first, files=files)])


@pytest.mark.parametrize("path", ["gone.txt", "new.txt"])
def test_a_run_that_is_silent_on_a_file_is_not_sealed(rig, path):
    files = dict(attempt_at(rig.first).run.files)
    del files[path]
    with pytest.raises(SandboxFault, match=path):
        rig.land(rig.first, [attempt_at(rig.first, files=files)])


def test_a_self_approval_is_not_sealed(rig):
    with pytest.raises(GateError, match="olga approved their own proposal"):
        rig.land(with_request(rig.first, proposer="olga"))


def test_every_earlier_run_is_signed_with_its_output_and_the_last_decides(rig):
    attempts = [
        attempt_at(rig.first, cause="killed", exit_code=137, stdout=b"1", stderr=b"one"),
        attempt_at(rig.first, cause="repeated", stdout=b"VERDICT: PARTIAL", stderr=b"two"),
        attempt_at(rig.first),
    ]
    entry = rig.land(rig.first, attempts)
    listed = [(run.attempts, run.cause, run.verdict) for run in entry.facts.earlier_runs]
    assert listed == [(1, "killed", "FAIL"), (2, "repeated", "PARTIAL")]
    assert (entry.facts.verdict, entry.facts.run.attempts) == ("PASS", 3)
    assert {name: content for name, content in rig.files(entry).items() if name.startswith("std")} == {
        "stdout.1": b"1",
        "stderr.1": b"one",
        "stdout.2": b"VERDICT: PARTIAL",
        "stderr.2": b"two",
        "stdout": b"out\n",
        "stderr": b"err\n",
    }
    assert b"| Earlier run 1 | FAIL, with status 137." in entry.receipt
    rig.assert_holds(entry)


def test_interrupted_starts_count_as_attempts(rig):
    assert rig.land(with_request(rig.first, attempts=4)).facts.run.attempts == 4


def test_only_a_launcher_that_ran_moves_its_gate(rig):
    gated = with_change(rig.first, gate={"name": "speed"})
    row = rig.land(gated, [attempt_at(gated, exit_code=1)]).facts.gate_row
    assert (row["name"], row["verdict"], row["pre_registration_path"]) == ("speed", "FAIL", "spec.md")
    assert rig.land(gated).facts.gate_row["verdict"] == "PASS"
    assert rig.land(gated, ledger=b'{"name": "speed", "verdict": "PASS"}\n').facts.gate_row is None
    assert rig.land(gated, [attempt_at(gated, exit_code=None, not_started="no sh")]).facts.gate_row is None
    assert rig.landings[0].facts.gate_row is None


def signature(by):
    return Signature(by=by, at=APPROVED, verdict="SIGN_WITH_CHANGES", text=f"From {by}.")


def test_a_review_file_is_signed_as_it_came_and_names_no_reviewer(rig):
    facts = {"verdict": "SIGN", "committed": True, "names_diff": False, "used_by": None}
    review = Review(path="review.md", sha256=digest("A review"), **facts)
    approved = with_request(with_change(rig.first, review=review), signatures=(signature("rita"),))
    entry = rig.land(replace(approved, payload=replace(approved.payload, review=b"A review")))
    assert (entry.facts.review.model_dump(), entry.facts.reviewer) == (review.model_dump(), None)
    assert rig.files(entry)["review.md"] == b"A review"


def test_a_reviewer_other_than_the_approver_gives_the_review(rig):
    approved = with_request(rig.first, signatures=(signature("rita"), signature("olga")))
    entry, change = rig.land(approved), approved.request.change
    assert rig.files(entry)["review.md"].decode() == (
        "---\nmerged_verdict: SIGN_WITH_CHANGES\nreviewer: rita\n"
        f"tree: {change.tree}\ndiff_sha256: {change.diff_sha}\n---\nFrom rita.\n"
    )
    review = entry.facts.review
    assert (entry.facts.reviewer, review.verdict) == ("rita", "SIGN_WITH_CHANGES")
    assert (review.committed, review.names_diff) == (False, True)


def test_the_receipt_says_when_one_person_reviewed_and_approved(rig):
    assert b"`olga`, who also approved it" in rig.landings[0].receipt


def test_only_an_approval_stands_in_for_a_review(rig):
    request, decision = rig.first.request, rig.first.approval
    assert review_of(altered(request, decision=None), b"") is None
    assert review_of(altered(request, decision=altered(decision, approved=False)), b"") is None
    silent = review_of(altered(request, decision=altered(decision, note=None)), b"")
    assert silent.content.endswith(b"\n---\n\n")
    assert review_of(altered(request, decision=None, signatures=(signature("rita"),)), b"").reviewer == "rita"


def test_a_gap_names_what_was_lost_and_follows_what_is_left(rig):
    lost, previous = [LostEntry(name="uni-authored/2026-03-01/0123abcd", verdict="FAIL")], rig.landings[0]
    entry, objects = seal_gap("sha1", rig.key, lost, HIGH[:40], previous.commit, SEALED)
    assert rig.keep(objects) == entry.commit
    assert (entry.facts.lost, entry.facts.lost_head) == (lost, HIGH[:40])
    assert b"0123abcd` | FAIL |" in entry.receipt
    assert rig.assert_holds(entry)["chain"] == f"follows {previous.commit[:12]}"
    assert seal_gap("sha1", rig.key, lost, None, None, SEALED).entry.facts.name != entry.facts.name


def test_a_landing_names_the_entry_before_it(rig):
    previous = rig.landings[0].commit
    assert rig.land(rig.second, previous=previous).facts.previous_evidence == previous
