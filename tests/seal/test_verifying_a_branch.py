"""Which of a branch's commits came through the gate."""

import pytest

from control_plane.errors import GateError
from control_plane.record.branch import Commit, check_branch
from control_plane.record.paths import LEDGER
from tests.seal.rig import altered


@pytest.fixture(scope="module")
def merge(rig):
    """Two changes and a record commit."""
    return rig.merge(rig.stack(rig.landings), record={LEDGER: b"a row\n"}).facts


@pytest.fixture(scope="module")
def apart(rig):
    """A merge, a commit by hand, and another merge."""
    first = rig.merge(rig.stack(rig.landings[:1])).facts
    by_hand = rig.commit_on(first.new_tip, {"hand.txt": "x\n"}, "By hand\n\nIn a hurry.")
    return first, by_hand, rig.merge(rig.stack(rig.landings[1:], tip=by_hand)).facts


def check(rig, tip, merges, since=None):
    rig.point("refs/heads/main", tip)
    return check_branch(rig.repository, "main", since, merges)


def ids(commits):
    return [each.commit for each in commits]


def test_a_branch_of_signed_merges_holds(rig, merge):
    assert check(rig, merge.new_tip, [merge]) == ("main", rig.base, 3, [], [], [])


def test_a_commit_by_hand_between_merges_is_named(rig, apart):
    first, by_hand, second = apart
    report = check(rig, second.new_tip, [first, second])
    assert report == ("main", rig.base, 3, [Commit(by_hand, "By hand", "Test")], [], [])


def test_a_copy_of_a_signed_commit_is_not_signed(rig, merge):
    change = merge.changes[0]
    copy = rig.commit(change.tree, [rig.base], f"Renew the files\n\nUni-Landing: {change.tag}\n")
    assert ids(check(rig, copy, [merge]).outside) == [copy]


def test_commits_that_a_merge_by_hand_brings_in_are_named(rig, merge):
    tree = rig.store.tree_of(merge.new_tip)
    side = rig.commit(tree, [rig.base], "On the side\n")
    tip = rig.commit(tree, [merge.new_tip, side], "Merge\n")
    assert ids(check(rig, tip, [merge]).outside) == [side, tip]


def test_half_a_merge_was_never_tested(rig, merge):
    report = check(rig, merge.changes[0].commit, [merge])
    assert (ids(report.outside), report.absent_merges) == ([merge.changes[0].commit], [merge.name])


def test_a_merge_without_its_record_commit_was_tested_but_is_not_all_there(rig, merge):
    report = check(rig, merge.changes[1].commit, [merge])
    assert (report.outside, report.absent_merges) == ([], [merge.name])


def test_a_branch_that_was_set_back_lacks_its_later_merges(rig, apart):
    first, _, second = apart
    assert check(rig, first.new_tip, [first, second]).absent_merges == [second.name]


def test_the_commits_of_a_forced_merge_are_named(rig, apart):
    first, _, second = apart
    assert ids(check(rig, second.new_tip, [first, altered(second, forced=True)]).forced) == [second.new_tip]


def test_since_excuses_what_came_before(rig, apart):
    first, by_hand, second = apart
    assert check(rig, second.new_tip, [first, second], by_hand[:10]) == ("main", by_hand, 1, [], [], [])


def test_since_may_fall_inside_a_merge(rig, merge):
    since = merge.changes[1].commit
    assert check(rig, merge.new_tip, [merge], since) == ("main", since, 1, [], [], [])


def test_with_since_and_no_merge_every_commit_is_named(rig, apart):
    first, by_hand, _ = apart
    assert ids(check(rig, by_hand, [], rig.base).outside) == [first.new_tip, by_hand]


def test_since_must_be_a_commit_of_the_branch(rig, merge):
    with pytest.raises(GateError, match="nothing is not a commit"):
        check(rig, merge.new_tip, [merge], "nothing")
    with pytest.raises(GateError, match="is not on main"):
        check(rig, merge.new_tip, [merge], rig.landings[0].facts.commit)


@pytest.mark.parametrize("branch", [None, "dev", "next", "ain"])
def test_merges_onto_other_branches_give_no_start(rig, merge, branch):
    with pytest.raises(GateError, match="No merge onto main is signed"):
        check(rig, merge.new_tip, [altered(merge, branch=branch)])


def test_a_branch_does_not_own_the_merges_of_one_whose_name_ends_its_own(rig, merge):
    rig.point("refs/heads/release/main", merge.new_tip)
    with pytest.raises(GateError, match="No merge onto release/main is signed"):
        check_branch(rig.repository, "release/main", None, [merge])


@pytest.mark.parametrize(
    ("ref", "name"),
    [("origin/team/x", "team/x"), ("origin/team/x", "origin/team/x"), ("fork/team/x", "fork/team/x")],
)
def test_a_clone_checks_the_branch_of_a_remote(rig, merge, ref, name):
    rig.point(f"refs/remotes/{ref}", merge.new_tip)
    report = check_branch(rig.repository, name, None, [altered(merge, branch="team/x")])
    assert report == (name, rig.base, 3, [], [], [])


def test_a_branch_that_is_not_there_is_refused(rig, merge):
    with pytest.raises(GateError, match="There is no branch absent here"):
        check_branch(rig.repository, "absent", None, [merge])
