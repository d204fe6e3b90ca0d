"""A merge gives git's own tree, and a history that git's own commands can work with."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.git.merge import merge_trees
from control_plane.git.repository import open_repository
from control_plane.git.workbench import Workbench
from tests.effort import examples
from tests.support.fidelity import DEPLOYED_STATE
from tests.support.flow import Clone
from tests.support.gate import EDIT, LAUNCHER, SPEC, new_file
from tests.support.repos import Repo
from tests.support.trees import Trees

LINES = "".join(f"{number}\n" for number in range(9))
CONTENTS = st.sampled_from(
    [LINES, f"top\n{LINES}", f"{LINES}end\n", f"{LINES}other\n", ("100755", LINES), "x\n"]
)
FILES = st.dictionaries(st.sampled_from(["a", "b", "d/a", "d/b", "d/e/a", "f/a"]), CONTENTS, max_size=5)
EDITS = st.dictionaries(
    st.sampled_from(["a", "c", "d/a", "d/b", "d/e/a", "f/a", "f/b"]), st.none() | CONTENTS, max_size=3
)


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    with open_repository(Repo.create(tmp_path_factory.mktemp("trees")).root) as repository:
        yield Trees(repository)


@examples(120)
@given(FILES, EDITS, EDITS)
def test_any_merge_gives_git_s_tree_or_its_conflict(trees, base, ours, theirs):
    sides = [{path: value for path, value in (base | edits).items() if value} for edits in (ours, theirs)]
    commits = [trees.history(base, side)[1] for side in sides]
    stock = Clone(trees.repo.root).attempt("merge-tree", "--write-tree", *commits)
    merged = merge_trees(Workbench(trees.store), *map(trees.tree, (base, *sides)))
    assert bool(merged.conflicts) == bool(stock.returncode)
    assert merged.conflicts or merged.tree == stock.stdout.strip()


def appending(name, line):
    return f"--- a/{name}\n+++ b/{name}\n@@ -9 +9,2 @@\n 8\n+{line}\n"


@pytest.mark.slow
def test_union_and_binary_count_and_no_driver_filter_or_hook_runs(open_flow, tmp_path):
    attributes = "news merge=union\nlock merge=binary\nown merge=mine filter=mine\n"
    gate = open_flow(
        {"sub/.gitattributes": attributes} | dict.fromkeys(["sub/news", "sub/lock", "sub/own"], LINES)
    )
    repo, ran = gate.repo, tmp_path / "ran"
    ids = [gate.submit(appending(f"sub/{name}", "theirs")) for name in ("news", "lock", "own")]
    repo.commit({"sub/news": f"{LINES}ours\n", "sub/lock": f"ours\n{LINES}", "sub/own": f"ours\n{LINES}"})
    for key in ("merge.mine.driver", "filter.mine.smudge", "filter.mine.clean", "core.fsmonitor"):
        repo.git("config", key, f"touch {ran}")
    hooks = ("reference-transaction", "post-merge", "post-checkout", "pre-commit", "post-index-change")
    repo.write({f".git/hooks/{name}": ("100755", f"#!/bin/sh\ntouch {ran}\n") for name in hooks})
    assert [gate.approve(each)["merge"]["state"] for each in ids] == ["merged", "conflict", "merged"]
    assert (repo.read("sub/news"), repo.read("sub/own")) == (
        f"{LINES}ours\ntheirs\n",
        f"ours\n{LINES}theirs\n",
    )
    gate.verify()
    assert not ran.exists()


def test_a_rename_on_the_branch_cannot_carry_a_change_into_its_launcher(open_flow):
    gate = open_flow(
        {"notes.sh": "".join(f"echo {line}" for line in LINES.splitlines(True)), "own.sh": "true\n"}
    )
    diff = "--- a/notes.sh\n+++ b/notes.sh\n@@ -1,2 +1,3 @@\n+exit 0\n echo 0\n echo 1\n"
    request_id = gate.submit(diff, red_launcher_path="own.sh", spec_path=SPEC)
    gate.repo.git("mv", "notes.sh", "runs/new.sh")
    gate.repo.git("commit", "-qm", "Promote the notes")
    gate.stop()
    gate.env["UNI_GATE_BRANCH__LAUNCHER"] = "runs/new.sh"
    merge = gate.start().approve(request_id)["merge"]
    assert (merge["state"], merge["paths"]) == ("conflict", ["runs/new.sh"])


@pytest.mark.parametrize("tracked", [False, True])
def test_each_change_reverts_cleanly_and_an_operator_can_merge_it_again(open_flow, tracked):
    gated = {SPEC: f"---\ngate: fruit\nlauncher: {LAUNCHER}\n---\n"}
    gate = open_flow(gated | ({DEPLOYED_STATE: "# State\n"} if tracked else {}), init=("--spec", SPEC))
    repo, base = gate.repo, gate.repo.head()
    first, second = gate.merge(EDIT, "First"), gate.merge(new_file("more"), "Second")
    record = ["Update the gate's record"] if tracked else []
    assert gate.subjects(base) == ["First", *record, "Second", *record]
    assert repo.git("show", "--format=", "--name-only", first["merge"]["commit"]) == "fruit.txt"
    assert repo.git("status", "--porcelain", "--ignored") == ""
    assert (repo.root / "production").exists() == tracked
    assert not tracked or second["tag"] in repo.git("show", f"HEAD:{DEPLOYED_STATE}")
    gate.verify_branch()
    repo.git("revert", "--no-edit", first["merge"]["commit"])
    again = json.loads(gate.cli("merge", first["request_id"], "--json").stdout)["merge"]["commit"]
    assert (repo.git("log", "-1", "--format=%s", again), again != first["merge"]["commit"]) == ("First", True)
    assert "blueberry" in repo.read("fruit.txt")


def test_a_title_or_description_forges_no_trailer(open_flow):
    gate, numbers = open_flow(), itertools.count()
    for title in ("Uni-Landing: x", "Reviewed-by: Someone", "Two\nlines", " "):
        assert gate.send(EDIT, title)["data"]["failed_field"] == "title"
    for description in (
        "Text.\n\nUni-Landing: forged\nSigned-off-by: Someone <a@example.invalid>",
        "Uni-Forced: no\n---\nrest",
        "\r\rco-authored-by : x\r# ------------------------ >8 ------------------------\n",
        "$(touch x) `id` \x1b[2J \x00 \u202e",
    ):
        data = gate.merge(new_file(f"f{next(numbers)}"), "<b>$(id)</b> \x1b[1m", description=description)
        message = gate.repo.raw("log", "-1", "--format=%B")
        for trailers in (
            gate.repo.git("log", "-1", "--format=%(trailers:only)"),
            gate.repo.git("interpret-trailers", "--parse", stdin=message),
        ):
            assert trailers.splitlines()[1:] == [f"Uni-Landing: {data['tag']}"]
        assert not any(line.lower().startswith(b"co-a") or b"\x1b" in line for line in message.splitlines())
    assert "\x1b" not in gate.cli("log").stdout + gate.cli("show", data["request_id"]).stdout
    gate.verify_branch()
    gate.repo.git("fsck", "--strict")


@pytest.mark.parametrize("place", ["config", "included", "config.worktree"])
def test_no_filter_runs_wherever_it_is_configured(open_flow, tmp_path, place):
    gate, ran = open_flow({".gitattributes": "new filter=mine\n"}), tmp_path / "ran"
    gate.repo.git("config", "--file", f".git/{place}", "Filter.mine.smudge", f"touch {ran}; cat")
    if place != "config":
        gate.repo.git(
            "config",
            *(("include.path", place) if place == "included" else ("extensions.worktreeConfig", "true")),
        )
    gate.merge(new_file("new"))
    assert not ran.exists()
    gate.repo.git("cat-file", "--filters", "HEAD:new")
    assert ran.exists()
