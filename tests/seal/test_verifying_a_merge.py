"""A merge that does not hold what it says fails at the step that checks it, even if truly signed."""

import pytest

from control_plane.record.paths import LEDGER
from tests.seal.rig import LOW, altered, attempt_at, digest


@pytest.fixture(scope="module")
def merged(rig):
    return rig.merge(rig.stack(rig.landings))


def with_last_change(rig, merged, **changes):
    *before, last = merged.facts.changes
    last = altered(last, **changes)
    return rig.forge(merged, changes=[*before, last], new_tip=last.commit)


def with_last_commit(rig, merged, tree=None, parents=None, trailers=None, **changes):
    first, last = merged.facts.changes
    message = f"A title\n\n{trailers or f'Uni-Landing: {last.tag}'}\n"
    commit = rig.commit(tree or last.tree, parents or [first.commit], message)
    return with_last_change(rig, merged, commit=commit, **changes)


def with_run(rig, merged, index, files=None, **changes):
    runs = list(merged.facts.runs)
    runs[index] = altered(runs[index], **changes)
    return rig.forge(merged, files, runs=runs)


def test_a_true_merge_passes_every_step_and_is_not_replayed(rig, merged):
    said, facts = rig.assert_holds(merged, replayer=pytest.fail), merged.facts
    assert list(said) == ["signature", "statement", "commits", "evidence hashes", "runs", "chain"]
    assert said["statement"] == "main gained 2 change(s)"
    assert said["runs"] == f"3 of 3 launcher(s) passed on the tree {facts.changes[1].tree[:12]}"


def test_a_single_change_holds_on_a_detached_head_without_a_branch_launcher(rig):
    said = rig.assert_holds(rig.merge(rig.stack(rig.landings[:1]), branch=None, branch_launcher=None))
    assert said["statement"] == "HEAD gained 1 change(s)"
    assert said["runs"].startswith("1 of 1 ")


def test_a_merge_of_two_edits_to_one_file_holds(rig):
    lines = "".join(f"{number}\n" for number in range(9))
    start = rig.commit_on(rig.base, {"kept.txt": lines})
    landed = rig.land(rig.approve({"kept.txt": lines + "last\n"}, "one.sh", base=start))
    entry = rig.merge(rig.stack([landed], tip=rig.commit_on(start, {"kept.txt": "first\n" + lines})))
    assert rig.store.file_at(entry.facts.changes[0].tree, "kept.txt") == f"first\n{lines}last\n".encode()
    rig.assert_holds(entry)


def test_the_new_tip_must_be_the_last_commit(rig, merged):
    rig.assert_refused(rig.forge(merged, new_tip=merged.facts.changes[0].commit), "statement", "The new tip")
    rig.assert_refused(rig.forge(merged, record_commit=rig.base), "statement", "The new tip")


def test_each_commit_must_have_the_one_before_as_its_only_parent(rig, merged):
    first, other = merged.facts.changes[0].commit, rig.landings[0].facts.commit
    rig.assert_holds(with_last_commit(rig, merged))
    for forged in (
        rig.forge(merged, old_tip=other),
        with_last_commit(rig, merged, parents=[other]),
        with_last_commit(rig, merged, parents=[first, other]),
    ):
        rig.assert_refused(forged, "commits", "The commit's parent")


def test_a_commit_cannot_hold_more_than_its_change(rig, merged):
    tree = rig.store.tree_of(rig.commit_on(merged.facts.new_tip, {"unapproved.txt": "x\n"}))
    rig.assert_refused(with_last_commit(rig, merged, tree), "commits", "The commit's tree")
    first, last = merged.facts.changes
    commit = rig.commit(tree, [first.commit], f"A title\n\nUni-Landing: {last.tag}\n")
    forged = with_last_change(rig, merged, commit=commit, tree=tree)
    rig.assert_refused(forged, "commits", f"The merge of {last.tag} is {last.tree}")


def test_a_conflict_cannot_be_signed_as_resolved(rig, merged):
    tip, change = rig.commit_on(rig.base, {"kept.txt": "otherwise\n"}), merged.facts.changes[0]
    commit = rig.commit(change.tree, [tip], f"A title\n\nUni-Landing: {change.tag}\n")
    forged = rig.forge(merged, old_tip=tip, new_tip=commit, changes=[altered(change, commit=commit)])
    rig.assert_refused(forged, "commits", "is a conflict")


@pytest.mark.parametrize(
    "trailers",
    ["Other: {1}", "Uni-Landing: {0}", "Uni-Landing: {0}\nUni-Landing: {1}", "Uni-Landing: {1}\n\nAnd more."],
)
def test_a_commit_must_name_its_landing_and_no_other(rig, merged, trailers):
    trailers = trailers.format(*(change.tag for change in merged.facts.changes))
    rig.assert_refused(with_last_commit(rig, merged, trailers=trailers), "commits", "The commit's trailer")


def test_a_landing_that_another_key_signed_is_not_merged(rig, merged):
    forged = with_last_change(rig, merged, evidence=rig.land(rig.second, key=rig.other_key).commit)
    rig.assert_refused(forged, "commits", "No given key signed")


def test_the_evidence_must_be_that_of_the_named_landing(rig, merged):
    for other in (rig.landings[0], merged):
        forged = with_last_change(rig, merged, evidence=other.commit)
        rig.assert_refused(forged, "commits", f"The merged landing is {other.facts.name}")


def test_a_change_cannot_be_given_an_easier_launcher(rig, merged):
    rig.assert_refused(
        with_last_change(rig, merged, launcher="one.sh"), "commits", "is one.sh, but should be two.sh"
    )


@pytest.mark.parametrize("run", [{"exit_code": 1}, {"stdout": b"VERDICT: PARTIAL"}])
def test_a_landing_that_did_not_pass_merges_only_if_an_operator_asked(rig, merged, run):
    evidence = rig.land(rig.second, [attempt_at(rig.second, **run)]).commit
    rig.assert_refused(with_last_change(rig, merged, evidence=evidence), "commits", "No operator asked for")
    rig.assert_holds(with_last_change(rig, merged, evidence=evidence, asked_by="olga"))


@pytest.mark.parametrize("files", [{"kept.txt": "altered\n"}, {"one.sh": None}])
def test_a_record_commit_holds_only_the_record(rig, merged, files):
    commit = rig.commit_on(merged.facts.new_tip, {LEDGER: "a row\n", **files})
    forged = rig.forge(merged, new_tip=commit, record_commit=commit)
    rig.assert_refused(forged, "commits", f"other files in the record commit is {list(files)}")


def test_a_record_commit_follows_the_last_change(rig, merged):
    commit = rig.commit(merged.facts.changes[-1].tree, [merged.facts.changes[0].commit], "Record\n")
    forged = rig.forge(merged, new_tip=commit, record_commit=commit)
    rig.assert_refused(forged, "commits", "The record commit's parent")


@pytest.mark.parametrize("name", ["receipt.md", "stdout.1", "stderr.3"])
def test_an_altered_file_of_the_entry_is_named(rig, merged, name):
    rig.assert_refused(rig.forge(merged, {name: b"altered"}), "evidence hashes", f"The SHA-256 of {name}")


def test_each_verdict_must_follow_from_its_run_and_its_output(rig, merged):
    said = b"VERDICT: FAIL\n"
    for forged in (
        with_run(rig, merged, 1, exit_code=1),
        with_run(rig, merged, 1, exit_code=1, decides=False),
        with_run(rig, merged, 1, {"stdout.2": said}, stdout_sha256=digest(said)),
    ):
        rig.assert_refused(forged, "runs", "The verdict of run 2 is PASS, but should be FAIL")


def test_a_pass_counts_only_on_the_merged_tree_and_with_its_launcher(rig, merged):
    launcher, below = merged.facts.runs[0].launcher, merged.facts.changes[0].tree
    rig.assert_refused(with_run(rig, merged, 0, tree=below), "runs", "The tree of run 1")
    for other in (altered(launcher, sha256=LOW), altered(launcher, path="absent.sh", sha256=digest(b""))):
        rig.assert_refused(with_run(rig, merged, 0, launcher=other), "runs", "The launcher of run 1")


@pytest.mark.parametrize(("index", "launcher"), list(enumerate(["all.sh", "one.sh", "two.sh"])))
@pytest.mark.parametrize(
    "run",
    [{"verdict": "FAIL", "exit_code": 1}, {"verdict": "PARTIAL", "exit_code": None}, {"decides": False}],
)
def test_every_launcher_must_have_passed(rig, merged, index, launcher, run):
    forged = with_run(rig, merged, index, **run)
    rig.assert_refused(forged, "runs", f"did not pass on the merged tree is ['{launcher}']")


def test_a_launcher_that_is_both_the_branchs_and_a_changes_is_still_owed(rig, merged):
    forged = rig.forge(
        merged, {"stdout.3": None, "stderr.3": None}, runs=merged.facts.runs[:2], branch_launcher="two.sh"
    )
    rig.assert_refused(forged, "runs", "is ['two.sh']")


def test_force_excuses_the_runs_and_nothing_else(rig, merged):
    rig.assert_holds(rig.forge(merged, forced=True, branch_launcher="unrun.sh"))
    forged = rig.forge(merged, forced=True, old_tip=rig.landings[0].facts.commit)
    rig.assert_refused(forged, "commits", "The commit's parent")


def test_a_merge_cannot_be_moved_in_the_chain(rig, merged):
    moved = rig.recommit(merged, parents=[rig.landings[0].commit, merged.facts.new_tip])
    rig.assert_refused(moved, "chain", "The entry's parents")
