"""Idle sandboxes test ready requests on the branch's new tip."""

import pytest

from tests.support.gate import LAUNCHER, new_file
from tests.support.sandboxes import processes_with, unique_sleep
from tests.support.waiting import eventually

NO_PROOFS = {"UNI_GATE_PROOF__ENABLED": "false"}


def tree_with(gate, *names):
    """The tip's, with new files."""
    env = {"GIT_INDEX_FILE": str(gate.folder / "index")}
    gate.repo.git("read-tree", "main", env=env)
    gate.repo.git("apply", "--cached", stdin="".join(map(new_file, names)).encode(), env=env)
    return gate.repo.git("write-tree", env=env)


def rehearsed(gate, name, **more):
    request_id = gate.add(name, **more)
    gate.rehearsal(request_id)
    return request_id


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_merge_finds_the_run_that_was_made_before_its_approval(open_flow, by_hand):
    gate = open_flow({"own.sh": "true\n"}, env=NO_PROOFS)
    waiting = rehearsed(gate, "one", red_launcher_path="own.sh")
    gate.repo.commit({"two": "new\n"}) if by_hand else gate.merge(new_file("two"))
    tree = tree_with(gate, "one")
    eventually(lambda: gate.count_runs(tree) == 2)
    assert gate.approve(waiting)["merge"]["state"] == "merged"
    assert ([run.tree for run in gate.signed().runs], gate.count_runs(tree)) == ([tree, tree], 2)
    gate.verify()


def test_a_failure_that_was_found_early_fails_the_merge_without_another_try(open_flow):
    gate = open_flow(env=NO_PROOFS)
    waiting = rehearsed(gate, "left")
    gate.merge(new_file("right"))
    tree = tree_with(gate, "left")
    eventually(lambda: gate.count_runs(tree))
    assert (gate.approve(waiting)["merge"]["state"], gate.count_runs(tree)) == ("failed", 1)


def test_a_run_stops_when_the_tip_moves_on_or_the_request_ends(open_flow):
    nap = unique_sleep()
    gate = open_flow({LAUNCHER: f"if test -e one -a -e two; then sleep {nap}; fi\n"}, env=NO_PROOFS)
    waiting = rehearsed(gate, "one")
    gate.repo.commit({"two": "new\n"})
    first = set(eventually(lambda: processes_with(nap)))
    gate.repo.commit({"three": "new\n"})
    eventually(lambda: (now := processes_with(nap)) and first.isdisjoint(now))
    gate.decide(waiting, "deny").raise_for_status()
    eventually(lambda: not processes_with(nap))


def test_a_red_request_is_not_tested_again(open_flow):
    gate = open_flow(env=NO_PROOFS | {"UNI_GATE_SANDBOX__PARALLEL": "1"})
    rehearsed(gate, "bad")
    rehearsed(gate, "good")
    gate.repo.commit({"moved": "new\n"})
    trees = tree_with(gate, "bad"), tree_with(gate, "good")
    eventually(lambda: gate.count_runs(trees[1]))
    assert gate.count_runs(trees[0]) == 0


def test_with_rehearsals_turned_off_nothing_more_runs_unapproved(open_flow):
    gate = open_flow(env=NO_PROOFS)
    rehearsed(gate, "one")
    gate.stop()
    gate.repo.commit({"two": "new\n"})
    gate.env |= {"UNI_GATE_BRANCH__REHEARSE": "false", "UNI_GATE_SANDBOX__PARALLEL": "1"}
    tree = tree_with(gate, "one")
    for name in ("three", "four", "five"):  # These take longer than the gate would to begin.
        gate.start().approve(gate.add("bad", name))
        gate.stop()
    assert gate.count_runs(tree) == 0
