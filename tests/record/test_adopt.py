"""Bringing landings onto the branch, and restoring what a reset removed."""

import json

import pytest

from tests.support.fidelity import DEPLOYED_STATE
from tests.support.gate import EDIT, LAUNCHER, SPEC, new_file

GATED = {SPEC: f"---\ngate: fruit\nlauncher: {LAUNCHER}\n---\n"}


def outside_git(repo):
    state = {path: content for path, content in repo.snapshot().items() if path != ".git/index"}
    return state, repo.git("ls-files", "--stage")


@pytest.mark.slow
def test_three_agents_on_one_base_are_adopted_in_turn_and_a_bad_combination_is_stopped(open_gate):
    gate = open_gate(GATED | {LAUNCHER: "! test -e ann -a -e dee\n"})
    repo, base = gate.repo, gate.repo.head()
    repo.git("tag", "-a", "-m", "Release", "v1")
    ids = [gate.file(new_file(name), gate.add_token(name, "agent")) for name in ("ann", "bo", "cy", "dee")]
    for number, request_id in enumerate(ids[:3]):
        tag = gate.approve(request_id)["tag"]
        adoption = json.loads(gate.cli("adopt", tag, "--json").stdout)
        assert adoption["launcher_verdict"] == ("PASS" if number else None)
        assert repo.git("log", "-1", "--format=%(trailers:key=Uni-Landing,valueonly)") == tag
        assert repo.git("status", "--porcelain") == ""
    assert repo.git("rev-list", "--count", f"{base}..") == "3"
    assert repo.git("describe").startswith("v1-3-")
    assert repo.git("diff", "--name-only", base).split() == ["ann", "bo", "cy"]

    last = gate.approve(ids[3])
    before = outside_git(repo)
    assert last["verdict"] == "PASS"
    assert "merged tree is FAIL" in gate.cli("adopt", last["tag"], status=1).stderr
    assert outside_git(repo) == before
    gate.cli("adopt", last["tag"], "--force")
    assert "FAIL" in repo.git("log", "-1", "--format=%(trailers:key=Uni-Forced)")
    assert [row["forced"] for row in gate.audit() if row["event"] == "adopting"] == [
        False,
        False,
        False,
        True,
    ]
    gate.verify()
    repo.git("fsck", "--strict")


def test_the_operator_s_other_edits_stay_where_they_were(open_gate):
    gate = open_gate({DEPLOYED_STATE: "# State\n", "staged": "1\n", "unstaged": "1\n"})
    repo, tag = gate.repo, gate.land()["tag"]
    repo.write({"staged": "2\n", "unstaged": "2\n", "untracked": "2\n", DEPLOYED_STATE: "Staged.\n# State\n"})
    repo.git("add", "staged", DEPLOYED_STATE)
    repo.write({DEPLOYED_STATE: "Draft.\nStaged.\n# State\n"})
    gate.cli("adopt", tag)
    assert (
        repo.raw("status", "--porcelain").decode()
        == f"MM {DEPLOYED_STATE}\nM  staged\n M unstaged\n?? untracked\n"
    )
    versions = [
        repo.git("show", f"HEAD:{DEPLOYED_STATE}"),
        repo.git("show", f":{DEPLOYED_STATE}"),
        repo.read(DEPLOYED_STATE),
    ]
    assert [text.split()[0] for text in versions] == ["#", "Staged.", "Draft."]
    assert all(text.count(tag) == 1 for text in versions)


@pytest.mark.parametrize(
    ("obstacle", "cause"),
    [
        (
            lambda repo, data: repo.commit({"fruit.txt": "apple\nmango\ncherry\n"}),
            "conflicts with HEAD in fruit.txt",
        ),
        (lambda repo, data: repo.write({"fruit.txt": "mine\n"}), "changes are in the way"),
        (lambda repo, data: repo.write({"ignored": "precious\n"}), "untracked ignored is in the way"),
        (
            lambda repo, data: repo.write({"ignored/inside": "precious\n"}),
            "an untracked file in ignored is in the way",
        ),
        (lambda repo, data: repo.write({".git/MERGE_HEAD": repo.head()}), "under way"),
        (lambda repo, data: repo.git("tag", "-f", data["tag"], "HEAD"), "fails verification"),
    ],
)
def test_on_any_obstacle_nothing_changes(open_gate, obstacle, cause):
    gate = open_gate({".gitignore": "ignored\n"})
    data = gate.land(EDIT + new_file("ignored"))
    obstacle(gate.repo, data)
    before = outside_git(gate.repo)
    assert cause in gate.cli("adopt", data["tag"], "--force", status=1).stderr
    assert outside_git(gate.repo) == before


def test_sync_restores_what_a_clean_and_a_prune_removed_and_keeps_what_was_edited(open_gate):
    gate = open_gate(GATED | {LAUNCHER: "test ! -e bad\n"})
    repo, landings = gate.repo, [gate.land(diff) for diff in (new_file("bad"), EDIT)]

    def record():
        return {
            path: text for path, text in repo.snapshot().items() if not path.startswith(".git")
        }, repo.git("show-ref")

    before = record()
    repo.git("clean", "-fdxq")
    repo.git("tag", "-d", *(landing["tag"] for landing in landings))
    repo.git("gc", "-q", "--prune=now")
    assert "uni-gate sync" in gate.cli("doctor").stdout
    assert len(json.loads(gate.cli("sync", "--json").stdout)["restored"]) == 9
    assert record() == before
    assert "Nothing was missing" in gate.cli("sync").stdout
    gate.verify()
    repo.write({landings[0]["receipt_path"]: "edited\n"})
    assert landings[0]["receipt_path"] in gate.cli("sync", status=1).stderr
    assert repo.read(landings[0]["receipt_path"]) == "edited\n"
