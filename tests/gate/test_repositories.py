"""Repositories as operators really have them."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.fidelity import DEPLOYED_STATE, assert_faithful
from tests.support.gate import BASE_FILES, EDIT, LAUNCHER, SPEC, new_file
from tests.support.interpreter import PYTHON_AND_PACKAGES
from tests.support.repos import Repo
from tests.support.waiting import eventually

CHECKING = BASE_FILES | {LAUNCHER: "grep -qx blueberry fruit.txt\n"}


def linked_worktree(origin):
    origin.git("worktree", "add", "-b", "side", "../linked")
    return Repo(origin.root.parent / "linked")


def shallow_clone(origin):
    origin.commit({"second": "2\n"})
    origin.git("clone", "--depth=1", origin.root.as_uri(), "../shallow")
    return Repo(origin.root.parent / "shallow")


def detached_and_dirty(origin):
    origin.git("checkout", "--detach")
    origin.write({"untracked": "x\n"})
    return origin


def with_submodule_and_lfs(origin):
    origin.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    (origin.root / "vendor/lib").mkdir(parents=True)
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 7\n"
    origin.commit({".gitattributes": "*.dat filter=lfs -text\n", "big.dat": pointer})
    return origin


def with_sha256_objects(origin):
    return Repo.create(origin.root.parent / "sha256", CHECKING, "--object-format=sha256")


def checked_out_with_crlf(origin):
    origin.git("clone", "-c", "core.autocrlf=true", ".", "../crlf")
    return Repo(origin.root.parent / "crlf")


@pytest.mark.parametrize(
    "shape",
    [
        linked_worktree,
        shallow_clone,
        detached_and_dirty,
        with_submodule_and_lfs,
        with_sha256_objects,
        checked_out_with_crlf,
    ],
)
def test_it_lands_verifies_and_adopts_from_a_subfolder_of_a_path_with_spaces(open_gate, tmp_path, shape):
    repo = shape(Repo.create(tmp_path / "my projects: 1" / "origin", CHECKING))
    gate, base, inside = open_gate(repo=repo), repo.head(), repo.root / "docs"
    gate.stop()
    data = gate.start(cwd=inside).land()
    assert_faithful(repo, base, EDIT, data, "PASS")
    repo.commit({"later": "x\n"})
    gate.cli("adopt", data["tag"], cwd=inside)
    gate.cli("verify", "--all", "--key", gate.public_key, cwd=inside)
    assert "blueberry" in repo.read("fruit.txt")
    assert repo.git("status", "--porcelain", "--untracked-files=no") == ""
    repo.git("fsck", "--strict")


def test_a_repository_without_a_commit_gets_a_plain_message(open_gate, tmp_path):
    gate = open_gate(repo=Repo.create(tmp_path / "empty"))
    paths = dict.fromkeys(("spec_path", "red_launcher_path", "review_verdict_path"), "a")
    reply = gate.call("uni_propose_change", {"diff": new_file("a"), "evidence_bundle": {}} | paths)
    assert "no commit" in reply["data"]["reason"]
    assert "no commit" in gate.cli("doctor", status=1).stdout
    gate.repo.commit(BASE_FILES)
    assert gate.land()["verdict"] == "PASS"


@pytest.mark.slow
def test_nothing_of_the_operator_s_git_set_up_runs_or_changes_the_result(open_gate, tmp_path):
    attributes = "* filter=spy diff=spy merge=spy ident text eol=crlf\n"
    repo, trace = Repo.create(tmp_path / "repo", CHECKING), tmp_path / "ran"
    spy, base = tmp_path / "spy", repo.commit({".gitattributes": attributes})
    spy.write_text(f'#!/bin/sh\necho "$0 $*" >> {trace}\n')
    spy.chmod(0o755)
    replacement = repo.git("hash-object", "-w", "--stdin", stdin=b"replaced\n")
    repo.git("replace", repo.git("rev-parse", "HEAD:fruit.txt"), replacement)
    repo.write({".git/info/attributes": attributes})
    for hook in (
        "reference-transaction",
        "post-index-change",
        "pre-commit",
        "post-commit",
        "post-checkout",
        "post-merge",
    ):
        (repo.root / ".git/hooks" / hook).symlink_to(spy)
    plain_config = repo.read(".git/config")
    hostile = (
        f"[core]\nfsmonitor={spy}\npager={spy}\nautocrlf=true\nfileMode=false\nsymlinks=false\n"
        f'[filter "spy"]\nclean={spy}\nsmudge={spy}\nrequired=true\n[merge "spy"]\ndriver={spy}\n'
        f'[diff]\nexternal={spy}\nnoprefix=true\n[diff "spy"]\ntextconv={spy}\ncommand={spy}\n'
        f"[apply]\nwhitespace=fix\nignoreWhitespace=change\n[gpg]\nprogram={spy}\n[tag]\ngpgSign=true\n"
        "[commit]\ngpgSign=true\n[log]\nshowSignature=true\n[grep]\npatternType=fixed\n"
    )
    repo.write({".git/config": plain_config + hostile, "../home/.gitconfig": hostile})
    env = {"HOME": str(tmp_path / "home"), "GIT_EXTERNAL_DIFF": str(spy), "GIT_TRACE": str(trace)}
    env |= dict.fromkeys(
        ("GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"), str(tmp_path / "no")
    )
    gate, diff = open_gate(repo=repo, env=env), EDIT + new_file("spaces.txt", "$Id$ trailing  \n")
    request_id = gate.file(diff)
    assert "+$Id$ trailing  " in gate.cli("show", request_id).stdout
    data = gate.approve(request_id)
    gate.verify(data["tag"], "--replay", "--sandbox", "bwrap")
    gate.cli("adopt", data["tag"])
    assert "already adopted" in gate.cli("adopt", data["tag"], status=1).stderr
    gate.cli("sync")
    assert not trace.exists(), trace.read_text()
    repo.write({".git/config": plain_config + "[core]\nhooksPath=/dev/null\nuseReplaceRefs=false\n"})
    assert_faithful(repo, base, diff, data, "PASS")


@pytest.mark.parametrize("link", [DEPLOYED_STATE, "production"])
def test_evidence_is_never_written_through_a_link(open_gate, tmp_path, link):
    gate, outside = open_gate(), tmp_path / "outside"
    outside.mkdir()
    gate.repo.write({link: ("120000", str(outside if link == "production" else outside / "file"))})
    data = gate.land()
    assert (list(outside.iterdir()), "record_files_not_written" in gate.log.read_text()) == ([], True)
    assert "link" in gate.cli("doctor", status=1).stdout
    gate.repo.write({link: None})
    eventually((gate.repo.root / data["receipt_path"]).exists)


@pytest.mark.slow
def test_it_lands_a_change_to_this_project_whose_launcher_runs_this_project_s_tests(open_gate, tmp_path):
    project = Repo(Path(__file__).parents[2])
    project.git("-c", "safe.directory=*", "clone", "-q", ".", tmp_path / "project")
    repo = Repo(tmp_path / "project")
    launcher = f"exec {sys.prefix}/bin/python -m pytest -q -p no:cacheprovider tests/checks/test_text.py\n"
    repo.commit(
        {name: text for name, text in BASE_FILES.items() if name != "fruit.txt"} | {LAUNCHER: launcher}
    )
    gate = open_gate(repo=repo, env={"UNI_GATE_LAUNCHER__READ_ONLY": json.dumps(PYTHON_AND_PACKAGES)})
    path = "control_plane/record/verdict.py"
    source = repo.read(path)
    for edited, verdict in (
        (source + "\n# A harmless remark.\n", "PASS"),
        (source.replace("!= 0", "< 0"), "FAIL"),
    ):
        repo.write({path: edited})
        data = gate.land(repo.raw("diff", path).decode(), spec=SPEC)
        assert (data["verdict"], " passed" in data["output_tail"]) == (verdict, True), data["output_tail"]
