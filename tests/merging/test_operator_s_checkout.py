"""What the operator is doing in the checkout holds a merge up, and is never lost."""

import os

import pytest

from tests.support.flow import Clone, FlowGate
from tests.support.gate import EDIT, new_file, running_gate
from tests.support.repos import Repo

pytestmark = pytest.mark.xdist_group("checkout")


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with running_gate(tmp_path_factory.mktemp("checkout"), {".gitignore": "ignored\n"}, FlowGate) as gate:
        for number in range(4):
            gate.repo.commit({"count": f"{number}\n"})
        yield gate


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [
        (("bisect", "start", "HEAD", "HEAD~4"), ("bisect", "reset"), "A bisect"),
        (("rebase", "--exec", "false", "HEAD~2"), ("rebase", "--abort"), "A rebase"),
        (("revert", "--no-commit", "HEAD"), ("revert", "--abort"), "A revert"),
    ],
)
def test_nothing_is_committed_until_the_operator_is_done(gate, start, end, cause):
    repo, tip = Clone(gate.repo.root), gate.repo.head()
    request_id = gate.add(start[0])
    repo.attempt(*start)
    head = repo.head()
    gate.decide(request_id)
    assert cause in gate.held_up(request_id)
    assert "uni_gate_merges_held_up 1" in gate.api("/metrics").text
    gate.cli("adopt", request_id, status=1)
    assert (repo.git("rev-parse", "main"), repo.head()) == (tip, head)
    repo.git(*end)
    assert gate.outcome(request_id)["merge"]["commit"] == repo.head()
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("name", ["count", "untracked", "ignored"])
def test_an_edit_in_the_way_stays_and_the_merge_follows_once_it_is_gone(gate, name):
    diff = "--- a/count\n+++ b/count\n@@ -1 +1 @@\n-3\n+4\n" if name == "count" else new_file(name)
    request_id = gate.submit(diff)
    gate.repo.write({name: "precious\n"})
    gate.decide(request_id)
    assert "in the way" in gate.held_up(request_id)
    assert gate.repo.read(name) == "precious\n"
    gate.repo.git("stash", "--all")
    assert gate.outcome(request_id)["merge"]["state"] == "merged"


def test_an_agent_does_not_learn_the_names_of_the_operator_s_own_files(gate):
    request_id = gate.add("drafts")
    gate.repo.write({"drafts/private-name": "precious\n"})
    gate.decide(request_id)
    assert "in drafts is in the way" in gate.held_up(request_id)
    assert "private-name" not in str(gate.outcome(request_id, seconds=0))
    gate.repo.git("stash", "--all")
    assert gate.outcome(request_id)["merge"]["state"] == "merged"


def test_edits_elsewhere_stay_staged_or_not_as_they_were(gate):
    gate.repo.write({"fruit.txt": "staged\n", "scrap": "untracked\n"})
    gate.repo.git("add", "fruit.txt")
    gate.repo.write({"fruit.txt": "edited again\n"})
    gate.merge(new_file("beside"))
    assert gate.repo.git("status", "--porcelain") == "MM fruit.txt\n?? scrap"
    assert (gate.repo.git("show", ":fruit.txt"), gate.repo.read("fruit.txt")) == ("staged", "edited again\n")
    gate.repo.git("stash", "--all")


def test_only_the_worktree_that_has_the_branch_follows(gate):
    gate.repo.git("switch", "-q", "-c", "side")
    gate.merge(new_file("unseen"))
    gate.repo.git("worktree", "add", "-q", gate.folder / "linked", "main")
    gate.merge(new_file("seen"))
    linked = Repo(gate.folder / "linked")
    assert (linked.read("seen"), linked.git("status", "--porcelain")) == ("new\n", "")
    assert ((gate.repo.root / "seen").exists(), gate.repo.git("status", "--porcelain")) == (False, "")
    gate.repo.git("worktree", "remove", linked.root)
    gate.repo.git("switch", "-q", "main")


def test_the_branch_does_not_move_under_a_worktree_that_cannot_be_looked_at(open_flow):
    gate = open_flow()
    linked, aside = gate.folder / "linked", gate.folder / "aside"
    gate.repo.git("switch", "-q", "-c", "side")
    gate.repo.git("worktree", "add", "-q", linked, "main")
    request_id, tip = gate.add("late"), gate.repo.head()
    linked.rename(aside)
    linked.symlink_to(linked)  # A loop stops even root, which no mode would.
    gate.decide(request_id)
    assert str(linked) in gate.held_up(request_id)
    assert gate.repo.git("rev-parse", "main") == tip
    gate.stop()  # For a moment the worktree will look deleted.
    linked.unlink()
    aside.rename(linked)
    gate.start()
    assert gate.outcome(request_id)["merge"]["state"] == "merged"
    assert (Repo(linked).read("late"), Repo(linked).git("status", "--porcelain")) == ("new\n", "")


def test_a_staged_edit_that_the_file_does_not_show_holds_the_merge_up_before_it_is_sealed(gate):
    request_id, committed = gate.submit(EDIT), gate.repo.read("fruit.txt")
    gate.repo.write({"fruit.txt": "precious\n"})
    gate.repo.git("add", "fruit.txt")
    gate.repo.write({"fruit.txt": committed})
    gate.decide(request_id)
    assert "in the way" in gate.held_up(request_id)
    assert gate.repo.git("show", ":fruit.txt") == "precious"
    gate.repo.git("add", "fruit.txt")
    assert gate.outcome(request_id)["merge"]["state"] == "merged"
    assert "abandoned" not in [row["event"] for row in gate.audit()]


def test_a_file_that_was_only_saved_again_is_in_nobody_s_way(gate):
    gate.merge(new_file("saved", "one\n"))
    os.utime(gate.repo.root / "saved", (0, 0))
    gate.merge("--- a/saved\n+++ b/saved\n@@ -1 +1 @@\n-one\n+two\n")
    assert (gate.repo.read("saved"), gate.repo.git("status", "--porcelain")) == ("two\n", "")


def test_an_edit_is_in_the_way_of_a_wide_change_too(gate):
    gate.merge(new_file("wide/0", "one\n"))
    diff = "--- a/wide/0\n+++ b/wide/0\n@@ -1 +1 @@\n-one\n+two\n"
    request_id = gate.submit(diff + "".join(new_file(f"wide/{number}") for number in range(1, 120)))
    gate.repo.write({"wide/0": "precious\n"})
    gate.decide(request_id)
    assert "in the way" in gate.held_up(request_id)
    gate.repo.git("stash")
    assert gate.outcome(request_id)["merge"]["state"] == "merged"
    assert "abandoned" not in [row["event"] for row in gate.audit()]
