"""Sending the branch with its record, and checking it from outside."""

import json

from tests.support.gate import new_file
from tests.support.repos import Repo


def test_an_outsider_verifies_the_branch_and_then_finds_a_commit_made_by_hand(open_flow, tmp_path):
    gate = open_flow()
    remote = Repo.create(tmp_path / "remote", None, "--bare")
    gate.repo.git("remote", "add", "origin", remote.root)
    for name in ("one", "two"):
        gate.merge(new_file(name), f"Add {name}")
    assert remote.git("for-each-ref") == "", "the gate never pushes by itself"
    gate.cli("push")
    assert remote.git("show-ref") == gate.repo.git("show-ref", "--heads", "--tags") + "\n" + gate.repo.git(
        "show-ref", "refs/uni/evidence"
    )
    remote.git("clone", "-q", ".", tmp_path / "outsider")
    outsider = Repo(tmp_path / "outsider")
    outsider.git("fetch", "-q", "origin", "refs/uni/evidence:refs/uni/evidence")

    def verify(*options, status):
        arguments = ("verify", "--branch", "main", "--key", gate.public_key, *options)
        return gate.cli(
            *arguments, cwd=outsider.root, env={"UNI_GATE_STATE": str(tmp_path / "none")}, status=status
        )

    assert "2 commits" in verify(status=0).stdout
    by_hand = gate.repo.commit(
        {"sneaked": "in\n"}, f"Add one\n\nUni-Landing: {outsider.git('tag').split()[0]}"
    )
    gate.merge(new_file("three"))
    gate.cli("push")
    outsider.git("pull", "-q", "--tags")
    outsider.git("fetch", "-q", "origin", "refs/uni/evidence:refs/uni/evidence")
    assert f"{by_hand} did not come through the gate" in verify(status=1).stdout
    assert [
        each["commit"] for each in json.loads(verify("--json", status=1).stdout)["branch"]["outside"]
    ] == [by_hand]
    verify("--since", by_hand, status=0)
    assert by_hand in gate.cli("verify", "--branch", "main", status=1).stdout, "with the gate's own key"


def test_a_push_that_the_remote_refuses_sends_nothing(open_flow, tmp_path):
    gate = open_flow()
    remote = Repo.create(tmp_path / "remote", {"unrelated": "history\n"})
    remote.git("switch", "-q", "--detach")
    gate.merge(new_file("one"))
    before = remote.git("show-ref")
    assert "nothing was sent" in gate.cli("push", remote.root, status=1).stderr
    assert remote.git("show-ref") == before
