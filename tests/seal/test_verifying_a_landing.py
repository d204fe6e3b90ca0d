"""A landing whose facts or files were altered fails at the step that checks them, even if truly signed."""

import base64
import json

import pytest

from control_plane.record.case import Case
from control_plane.record.chain import tag_object
from control_plane.record.format1 import ATTESTATION, commit_message
from control_plane.record.paths import attestation_path, receipt_path, tag_ref
from control_plane.record.steps import walk_steps
from control_plane.record.verdict import Judgement
from tests.seal.rig import HIGH, LOW, altered, attempt_at, digest

STEPS = [
    "signature",
    "statement",
    "tag and parent",
    "tree",
    "file hashes",
    "evidence hashes",
    "verdict",
    "chain",
    "working copies",
]


@pytest.fixture(scope="module")
def landed(rig):
    earlier = attempt_at(rig.first, cause="repeated", exit_code=1, stdout=b"first try")
    return rig.land(rig.first, [earlier, attempt_at(rig.first)])


def payload(entry):
    return base64.b64decode(json.loads(entry.attestation)["payload"])


def test_a_true_landing_passes_every_step_in_order(rig, landed):
    results = rig.walk(landed)
    assert [result[:3] for result in results] == [(at, step, "ok") for at, step in enumerate(STEPS, start=1)]
    assert results[0].detail == f"signed by the key {rig.key.public_key.keyid[:16]}"
    assert [result.detail for result in results[-2:]] == ["the first entry", "the working tree holds no copy"]


def test_an_attestation_alone_leaves_the_other_steps_not_done(rig, landed):
    results = list(walk_steps(Case(landed.attestation, rig.keys)))
    assert [result.status for result in results] == ["ok"] * 2 + ["not done"] * 7


def test_another_key_is_refused(rig):
    rig.assert_refused(rig.land(rig.first, key=rig.other_key), "signature", "No given key signed")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"result":"PASSED"', '"result":"FAILED"'),
        ('"passedTests":["one.sh"]', '"passedTests":["all.sh"]'),
        ('"gitCommit":"', '"gitCommit":"0'),
        ('"gitTree":"', '"gitTree":"0'),
        ('"name":"uni-authored/2026', '"name":"uni-authored/2025'),
        ('"name":"spec.md"', '"name":"other.md"'),
        ("test-result/v0.1", "test-result/v0.2"),
    ],
)
def test_a_standard_field_must_agree_with_the_predicate(rig, landed, old, new):
    attestation = rig.key.sign(payload(landed).replace(old.encode(), new.encode()))
    forged = rig.forge(landed, {ATTESTATION: attestation})
    rig.assert_refused(forged, "statement", "standard fields disagree", tag=False)


def test_an_attestation_cannot_stand_in_for_another(rig, landed):
    forged = rig.forge(landed, {ATTESTATION: rig.landings[1].attestation})
    rig.assert_refused(forged, "statement", f"The attested tag is {rig.landings[1].facts.tag}")


def test_the_tag_must_name_the_diff(rig, landed):
    rig.assert_refused(rig.forge(landed, diff_sha=HIGH), "statement", "The tag's last part")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"by": "agent@lab"}, "agent@lab approved their own proposal"),
        ({"tree": LOW[:40]}, "The approved tree"),
    ],
)
def test_each_approval_is_by_someone_else_and_for_this_tree(rig, landed, change, cause):
    approval = altered(landed.facts.approval, **change)
    rig.assert_refused(rig.forge(landed, approval=approval), "statement", cause)
    rig.assert_refused(rig.forge(landed, earlier_approvals=[approval]), "statement", cause)


def test_an_earlier_approval_by_a_third_person_holds(rig, landed):
    rig.assert_holds(rig.forge(landed, earlier_approvals=[altered(landed.facts.approval, by="ada")]))


def test_the_tag_must_be_the_attested_one(rig, landed):
    for target, cause in [(None, "is missing"), (landed.facts.commit, "The tag's object is")]:
        rig.point(tag_ref(landed.facts.tag), target)
        rig.assert_refused(landed, "tag and parent", cause, tag=False)


def test_the_tag_must_say_what_the_facts_do(rig, landed):
    other = rig.keep([tag_object("sha1", altered(landed.facts, verdict="FAIL"))])
    rig.assert_refused(rig.forge(landed, tag_object=other), "tag and parent", "The attested tag object")


@pytest.mark.parametrize("fault", ["no parent", "second parent", "other tree", "other message"])
def test_the_commit_must_have_the_attested_parent_tree_and_message(rig, landed, fault):
    facts = landed.facts
    parts = {
        "tree": facts.tree,
        "parents": [rig.base],
        "message": commit_message("spec.md", facts.review.path),
    }
    parts |= {
        "no parent": {"parents": []},
        "second parent": {"parents": [rig.base, rig.landings[1].facts.commit]},
        "other tree": {"tree": rig.second.request.change.tree},
        "other message": {"message": parts["message"] + "Reviewed-by: rita\n"},
    }[fault]
    commit = rig.commit(**parts)
    tag = rig.keep([tag_object("sha1", altered(facts, commit=commit))])
    forged = rig.forge(landed, commit=commit, tag_object=tag)
    rig.assert_refused(forged, "tag and parent", f"The commit's {fault.split()[1]} is")


def test_the_patch_must_give_the_tree(rig, landed):
    forged = rig.forge(landed, {"change.patch": rig.second.payload.diff})
    rig.assert_refused(forged, "tree", "The tree that the stored patch gives")


@pytest.mark.parametrize("paper", ["spec", "launcher"])
def test_the_spec_and_the_launcher_must_be_the_bases(rig, landed, paper):
    document = getattr(landed.facts, paper)
    forged = rig.forge(landed, **{paper: altered(document, sha256=LOW)})
    rig.assert_refused(forged, "file hashes", f"The SHA-256 of {document.path}")


def test_a_launcher_that_the_change_itself_adds_is_refused(rig, landed):
    launcher = altered(landed.facts.launcher, path="new.txt", sha256=digest("added\n"))
    rig.assert_refused(rig.forge(landed, launcher=launcher), "file hashes", "The SHA-256 of new.txt is None")


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("gone.txt", {"sha256": digest("gone\n"), "mode": "100644"}),
        ("kept.txt", {"sha256": digest("old\n")}),
        ("new.txt", {"mode": "100755"}),
        ("new.txt", {"path": "unseen.txt"}),
    ],
)
def test_each_touched_file_must_be_attested_as_it_is(rig, landed, path, change):
    files = [altered(file, **change) if file.path == path else file for file in landed.facts.files]
    rig.assert_refused(rig.forge(landed, files=files), "file hashes", f"SHA-256 of {path}")


def test_no_untouched_file_may_be_attested(rig, landed):
    files = [*landed.facts.files, altered(landed.facts.files[1], path="spec.md")]
    rig.assert_refused(rig.forge(landed, files=files), "file hashes", "did not change is ['spec.md']")


@pytest.mark.parametrize(
    "name",
    ["bundle.json", "review.md", "message.txt", "stdout", "stderr", "stdout.1", "stderr.1", "receipt.md"],
)
def test_an_altered_file_of_the_entry_is_named(rig, landed, name):
    rig.assert_refused(rig.forge(landed, {name: b"altered"}), "evidence hashes", f"The SHA-256 of {name} is")


def test_the_output_of_an_earlier_run_cannot_be_dropped(rig, landed):
    rig.assert_refused(rig.forge(landed, {"stdout.1": None}), "evidence hashes", "has no stdout.1")


def test_the_verdict_must_follow_from_the_run_and_its_output(rig, landed):
    run, said = landed.facts.run, b"VERDICT: FAIL\n"
    for forged in (
        rig.forge(landed, run=altered(run, exit_code=1)),
        rig.forge(landed, run=altered(run, limit_passed="time")),
        rig.forge(landed, {"stdout": said}, run=altered(run, stdout_sha256=digest(said))),
    ):
        rig.assert_refused(forged, "verdict", "The attested verdict is PASS, but should be FAIL")


def test_the_verdict_of_an_earlier_run_must_follow_from_it_too(rig, landed):
    (run,), said = landed.facts.earlier_runs, b"VERDICT: FAIL\n"
    run = altered(run, verdict="PASS")
    for forged in (
        rig.forge(landed, earlier_runs=[run]),
        rig.forge(
            landed, {"stdout.1": said}, earlier_runs=[altered(run, exit_code=0, stdout_sha256=digest(said))]
        ),
    ):
        rig.assert_refused(forged, "verdict", "The verdict of earlier run 1 is PASS, but should be FAIL")


def test_the_receipt_must_begin_with_the_facts(rig, landed):
    receipt = landed.receipt.replace(b"exit_code: 0", b"exit_code: 1")
    forged = rig.forge(landed, {"receipt.md": receipt}, receipt_sha256=digest(receipt))
    rig.assert_refused(forged, "verdict", "The receipt's front matter")


def test_an_entry_cannot_be_moved_in_the_chain(rig):
    first, second = rig.landings
    for sealed, parents in [
        (second, [second.facts.commit]),
        (second, [first.commit]),
        (first, [second.commit, first.facts.commit]),
    ]:
        moved = rig.recommit(sealed, parents=parents)
        true = " and ".join(rig.entry(sealed).parents)
        rig.assert_refused(moved, "chain", f"parents are {' and '.join(parents)}, but should be {true}.")


def test_an_entry_holds_no_file_that_is_not_signed(rig, landed):
    rig.assert_refused(rig.forge(landed, earlier_runs=[]), "chain", "The entry's list of files")


@pytest.mark.parametrize("place", [attestation_path, receipt_path])
def test_a_working_copy_must_say_what_is_signed(rig, landed, place):
    path, signed = place(landed.facts.tag), landed.public_files()
    try:
        rig.repo.write({path: signed[path].replace(b"\n", b"\r\n")})
        assert "agree" in rig.assert_holds(landed)["working copies"]
        rig.repo.write({path: signed[path] + b"And more.\n"})
        rig.assert_refused(landed, "working copies", f"{path} differs")
    finally:
        rig.repo.write({path: None})


def test_each_row_must_show_the_signed_verdict(rig, landed):
    tag = landed.facts.tag
    assert "agree" in rig.assert_holds(landed, row_verdicts={tag: ["PASS"]})["working copies"]
    rig.assert_refused(landed, "working copies", "shows is FAIL", row_verdicts={tag: ["PASS", "FAIL"]})


def test_a_replay_must_give_the_signed_verdict(rig, landed):
    def giving(verdict):
        return lambda _: Judgement(verdict, "it ran")

    assert rig.assert_holds(landed, replayer=giving("PASS"))["replay"] == "the launcher gave PASS again"
    rig.assert_refused(landed, "replay", "PASS is signed", replayer=giving("FAIL"))
    failed = rig.land(rig.first, [attempt_at(rig.first, exit_code=1)])
    rig.assert_refused(failed, "replay", "FAIL is signed", replayer=giving("PASS"))
