"""What the seal signs of a merge, and the commits that it makes."""

import pytest

from control_plane.errors import GateError
from control_plane.record.paths import LEDGER
from tests.seal.rig import FILES, PROPOSED, SEALED, STARTED, attempt, attempt_at, digest


def listed(entry):
    return [(run.launcher.path, run.verdict, run.decides) for run in entry.facts.runs]


def test_each_change_is_one_commit_with_its_title_author_and_trailers(rig):
    entry = rig.merge(rig.stack(rig.landings))
    merge, (first, second) = entry.facts, rig.landings
    one, two = merge.changes
    assert (merge.old_tip, merge.new_tip, merge.record_commit) == (rig.base, two.commit, None)
    assert (merge.branch, merge.branch_launcher, merge.forced) == ("main", "all.sh", False)
    assert merge.name == f"merge/2026-03-04/{two.commit[:12]}"
    assert [(each.tag, each.evidence, each.launcher) for each in merge.changes] == [
        (first.facts.tag, first.commit, "one.sh"),
        (second.facts.tag, second.commit, "two.sh"),
    ]
    assert rig.repo.git("log", "-1", "--format=%P %an <%ae> %at %ct%n%B", one.commit) == (
        f"{rig.base} agent@lab <agent.lab@uni-gate.invalid> {PROPOSED.timestamp():.0f} "
        f"{SEALED.timestamp():.0f}\nRenew the files\n\nThey were old.\n\n"
        f"LabTeamReview: refs/uni/evidence:review.md\nUni-Landing: {one.tag}"
    )
    assert rig.repo.git("show", "--name-status", "--format=%P %s", two.commit) == (
        f"{one.commit} Add more.txt\n\nA\tmore.txt"
    )
    assert rig.entry(entry).parents == [second.commit, two.commit]
    rig.assert_holds(entry)


def test_a_proposer_with_an_address_is_the_author_under_it(rig):
    merge = rig.merge(rig.stack(rig.landings[:1], email="agent@example.invalid")).facts
    assert b"\nauthor agent@lab <agent@example.invalid> " in rig.store.read(merge.new_tip)


def test_only_the_tested_prefix_is_merged(rig):
    merge = rig.merge(rig.stack(rig.landings), prefix=1).facts
    assert [change.tag for change in merge.changes] == [rig.landings[0].facts.tag]
    assert rig.store.tree_of(merge.new_tip) == rig.landings[0].facts.tree


@pytest.mark.parametrize("count", [1, 2])
def test_the_record_follows_in_a_commit_of_its_own(rig, count):
    entry = rig.merge(rig.stack(rig.landings[:count]), record={LEDGER: b"a row\n"})
    merge = entry.facts
    assert merge.new_tip == merge.record_commit
    assert rig.repo.git("show", "--name-status", "--format=%P", merge.new_tip) == (
        f"{merge.changes[-1].commit}\n\nA\t{LEDGER}"
    )
    assert rig.store.file_at(rig.store.tree_of(merge.new_tip), LEDGER) == b"a row\n"
    rig.assert_holds(entry)


def test_every_run_is_signed_with_its_output(rig):
    stack = rig.stack(rig.landings)
    attempts = rig.passes(stack)
    attempts["one.sh"].insert(0, attempt(stack.layers[-1].tree, cause="repeated", exit_code=1, stderr=b"why"))
    entry = rig.merge(stack, attempts)
    assert listed(entry) == [
        ("all.sh", "PASS", True),
        ("one.sh", "FAIL", False),
        ("one.sh", "PASS", True),
        ("two.sh", "PASS", True),
    ]
    assert [run.attempts for run in entry.facts.runs] == [1, 1, 2, 1]
    files = rig.files(entry)
    assert (files["stdout.1"], files["stderr.2"], files["stdout.4"]) == (b"all.sh", b"why", b"two.sh")
    rig.assert_holds(entry)


def test_the_launcher_is_signed_as_the_merged_tree_holds_it(rig):
    stack = rig.stack(rig.landings[:1], tip=rig.commit_on(rig.base, {"one.sh": "echo newer\n"}))
    entry = rig.merge(stack)
    assert [run.launcher.sha256 for run in entry.facts.runs] == [
        digest(FILES["all.sh"]),
        digest("echo newer\n"),
    ]
    rig.assert_holds(entry)


def test_a_launcher_that_a_later_change_edits_is_signed_as_it_ran(rig):
    editing = rig.land(rig.approve({"one.sh": "echo edited\n"}, "two.sh"))
    entry = rig.merge(rig.stack([rig.landings[0], editing]))
    assert entry.facts.runs[1].launcher.sha256 == digest("echo edited\n")
    rig.assert_holds(entry)


def test_landings_that_did_not_pass_are_listed_first_with_their_output(rig):
    landings = [
        rig.land(rig.first, [attempt_at(rig.first, exit_code=1, stdout=b"failed", stderr=b"why")]),
        rig.land(rig.second, [attempt_at(rig.second, stdout=b"VERDICT: PARTIAL")]),
    ]
    entry = rig.merge(rig.stack(landings, asked_by="olga"))
    assert listed(entry)[:3] == [
        ("one.sh", "FAIL", False),
        ("two.sh", "PARTIAL", False),
        ("all.sh", "PASS", True),
    ]
    run, files = entry.facts.runs[0], rig.files(entry)
    assert (run.tree, run.started_at) == (landings[0].facts.tree, STARTED)
    assert (files["stdout.1"], files["stderr.1"]) == (b"failed", b"why")
    assert [change.asked_by for change in entry.facts.changes] == ["olga", "olga"]
    rig.assert_holds(entry)


def test_a_failed_run_that_the_merged_tree_shares_is_listed_once(rig):
    failed = attempt_at(rig.first, exit_code=1)
    stack = rig.stack([rig.land(rig.first, [failed])], asked_by="olga")
    attempts = rig.passes(stack)
    attempts["one.sh"].insert(0, failed._replace(cause="repeated"))
    assert listed(rig.merge(stack, attempts)) == [
        ("all.sh", "PASS", True),
        ("one.sh", "FAIL", False),
        ("one.sh", "PASS", True),
    ]


def test_a_forced_merge_says_so_in_its_facts_its_receipt_and_its_commit(rig):
    stack = rig.stack(rig.landings[:1])
    entry = rig.merge(stack, {"one.sh": [attempt(stack.layers[0].tree, exit_code=1)]}, forced_over="FAIL")
    assert entry.facts.forced
    assert entry.receipt.startswith(b"# A forced merge")
    assert rig.store.read(entry.facts.new_tip).endswith(b"verdict on the merged tree was FAIL\n")
    said = rig.assert_holds(entry)
    assert said["statement"] == "main gained 1 change(s), by force"
    assert said["runs"].startswith("0 of 2 launcher(s) passed")


@pytest.mark.parametrize("launcher", ["all.sh", "one.sh", "two.sh"])
@pytest.mark.parametrize("how", ["not run", "failed", "partial", "another tree"])
def test_a_merge_is_not_sealed_unless_each_launcher_passed_on_its_tree(rig, launcher, how):
    stack = rig.stack(rig.landings)
    attempts, (below, tree) = rig.passes(stack), (layer.tree for layer in stack.layers)
    earlier = attempts.pop(launcher)[0]._replace(cause="repeated")
    last = {
        "failed": attempt(tree, exit_code=1),
        "partial": attempt(tree, stdout=b"VERDICT: PARTIAL"),
        "another tree": attempt(below),
    }
    if how in last:
        attempts[launcher] = [earlier, last[how]]
    with pytest.raises(GateError, match=f"{launcher} has not passed on the merged tree"):
        rig.merge(stack, attempts)
