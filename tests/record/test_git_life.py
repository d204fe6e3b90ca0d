"""Ordinary git life around a gate: gc, stashes, other branches, new clones and bare repositories."""

import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from control_plane.git.door import GitError
from control_plane.git.objects import make_object
from control_plane.git.repository import open_repository
from tests.support.fidelity import DEPLOYED_STATE
from tests.support.gate import BASE_FILES, EDIT, LAUNCHER, REVIEW, SPEC, new_file
from tests.support.repos import GIT_ENV, Repo
from tests.support.waiting import eventually

GATED = {SPEC: f"---\ngate: fruit\nlauncher: {LAUNCHER}\n---\n", LAUNCHER: "test ! -e bad\n"}
LEDGER, REF = "evidence/gates.ndjson", "refs/uni/evidence"


def verdicts_in(ledger):
    return [json.loads(line)["verdict"] for line in ledger.splitlines()]


@pytest.mark.slow
def test_landings_beside_a_looping_gc_lose_nothing(open_gate):
    gate, done = open_gate(), threading.Event()

    def loop(*command):
        while not done.is_set():
            subprocess.run(["git", *command], cwd=gate.repo.root, env=GIT_ENV, capture_output=True)

    with ThreadPoolExecutor() as pool:
        for command in (("gc", "-q", "--prune=now"), ("prune", "--expire=now")):
            pool.submit(loop, *command)
        try:
            verdicts = [gate.land(new_file("note", str(number)))["verdict"] for number in range(30)]
        finally:
            done.set()
    assert verdicts == ["PASS"] * 30
    assert "record_restored" not in gate.log.read_text()
    gate.repo.git("fsck", "--strict")
    assert "Verified 30 landings" in gate.verify().stdout
    eventually(lambda: len(list(gate.repo.root.glob(".git/objects/pack/*.keep"))) <= 24)


def test_an_object_that_awaits_its_ref_outlasts_a_prune(tmp_path):
    repo = Repo.create(tmp_path, BASE_FILES)
    oid = repo.git("hash-object", "-w", "--stdin", stdin=b"new")
    repo.git("gc", "-q", "--prune=now")
    with open_repository(repo.root) as repository:
        repository.add_objects([make_object("sha1", "blob", b"new")])
    repo.git("gc", "-q", "--prune=now")
    assert repo.git("cat-file", "blob", oid) == "new"


def test_a_prune_while_a_pack_is_being_written_deletes_none_of_it(tmp_path, monkeypatch):
    """As on a disk so slow that a looping prune comes round during every write."""
    repo, prunes, sync = Repo.create(tmp_path / "repo", BASE_FILES), [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (prunes.append(repo.git("gc", "--prune=now")), sync(file)))
    blob = make_object("sha1", "blob", b"new")
    with open_repository(repo.root) as repository:
        repository.add_objects([blob])
    assert len(prunes) == 2
    assert repo.git("cat-file", "blob", blob.oid) == "new"


def test_a_gc_in_the_midst_of_a_roll_up_loses_nothing(tmp_path, monkeypatch):
    repo, unlink, collected = Repo.create(tmp_path, BASE_FILES), Path.unlink, []

    def collect_first(path, **options):
        if not collected:
            collected.append(repo.git("gc", "-q", "--prune=now"))
        unlink(path, **options)

    with open_repository(repo.root) as repository:
        for number in range(25):
            blob = make_object("sha1", "blob", b"%d" % number)
            repository.add_objects([blob])
            repo.git("tag", f"t{number}", blob.oid)
        with monkeypatch.context() as patch:
            patch.setattr(Path, "unlink", collect_first)
            repository.roll_up_packs()
    assert collected
    assert not list(repo.root.glob(".git/objects/pack/*.keep"))
    repo.git("fsck", "--strict")


def test_a_ref_moves_only_from_the_value_that_was_seen(tmp_path):
    repo = Repo.create(tmp_path, BASE_FILES)
    first, second, third = repo.head(), repo.commit({"a": "1"}), repo.commit({"a": "2"})
    repo.git("update-ref", "refs/x/taken", second)
    with open_repository(repo.root) as repository:
        for seen in (None, first):
            with pytest.raises(GitError):
                repository.move_refs({"refs/x/free": (None, third), "refs/x/taken": (seen, third)})
    assert repo.git("for-each-ref", "--format=%(objectname)", "refs/x") == second


def test_refs_to_pruned_objects_are_healed_before_the_next_landing(open_gate):
    gate = open_gate()
    gate.land()
    gate.land(new_file("second"))
    for path in gate.repo.root.glob(".git/objects/pack/*"):
        path.unlink()
    eventually(lambda: "(deleted)" not in mapped_by_children(gate))
    gate.land(new_file("third"))
    assert "Verified 3 landings" in gate.verify().stdout
    gate.repo.git("fsck", "--strict")


def mapped_by_children(gate):
    children = (
        path.read_text().split() for path in Path(f"/proc/{gate.process.pid}/task").glob("*/children")
    )
    maps = subprocess.run(
        ["cat", *(f"/proc/{pid}/maps" for some in children for pid in some)], capture_output=True
    )
    return "".join(line for line in maps.stdout.decode().splitlines() if "objects/pack" in line)


def test_deleted_packs_are_let_go(open_gate):
    gate = open_gate()
    for number in range(6):
        gate.repo.commit({"moving": str(number)})
        gate.repo.git("gc", "-q", "--prune=now")
        assert gate.call("uni_check_change", gate.arguments())["ok"]
    eventually(lambda: "(deleted)" not in mapped_by_children(gate))
    assert gate.call("uni_check_change", gate.arguments())["ok"]
    assert mapped_by_children(gate)


def test_the_pack_of_a_large_diff_with_an_empty_file_is_valid(open_gate):
    gate = open_gate()
    empty = "diff --git a/empty b/empty\nnew file mode 100644\nindex 0000000..e69de29\n"
    headed = (
        f"diff --git a/f{n} b/f{n}\nnew file mode 100644\n{new_file(f'f{n}', str(n))}" for n in range(110)
    )
    gate.land(empty + "".join(headed))
    (index,) = gate.repo.root.glob(".git/objects/pack/*.idx")
    gate.repo.git("verify-pack", index)


def test_a_stash_does_not_take_a_row_out_of_the_ledger(open_gate):
    gate = open_gate(GATED)
    repo = gate.repo
    gate.land(new_file("bad", "1"))
    repo.git("add", "--force", ".")
    repo.git("commit", "-m", "Track the record")
    gate.land(new_file("good"))
    repo.git("stash")
    assert verdicts_in(repo.read(LEDGER)) == ["FAIL"]
    gate.land(new_file("bad", "2"))
    for _ in ("before sync", "after it"):
        assert verdicts_in((gate.public_root / LEDGER).read_text()) == ["FAIL", "PASS", "FAIL"]
        assert verdicts_in(repo.read(LEDGER)) == ["FAIL", "PASS", "FAIL"]
        gate.cli("sync")
    assert "?? production/docs/receipts/" in repo.git("status", "--porcelain"), (
        "a tracked record is not ignored"
    )


def test_the_public_ledger_never_follows_a_link_and_keeps_the_chain_s_rows(open_gate):
    gate = open_gate(GATED)
    gate.land()
    gate.repo.write({LEDGER: gate.repo.read(LEDGER) + '{"name":"other","verdict":"FAIL"}\n'})
    eventually(lambda: verdicts_in((gate.public_root / LEDGER).read_text()) == ["PASS", "FAIL"])
    gate.repo.write({"secret.env": "KEY=1", LEDGER: ("120000", "../secret.env")})
    eventually(lambda: verdicts_in((gate.public_root / LEDGER).read_text()) == ["PASS"])


def test_a_request_belongs_to_its_branch_whatever_is_checked_out(open_gate):
    gate = open_gate()
    repo, base, request_id = gate.repo, gate.repo.head(), gate.file()
    arguments = gate.arguments(new_file("later")) | {"wait_seconds": 0}
    repo.git("switch", "--orphan", "pages")
    repo.commit({"index.html": "x\n", SPEC: "Another spec.\n"})
    facts = gate.facts(request_id)
    assert (facts["state"], facts["reason"], facts["branch"]) == ("pending", None, "main")
    assert gate.call("uni_repo_status")["data"]["head"] == base
    assert gate.call("uni_propose_change", arguments)["data"]["state"] == "pending"
    assert gate.approve(request_id)["verdict"] == "PASS"
    assert repo.git("status", "--porcelain") == ""


def test_without_a_branch_in_the_config_a_request_keeps_the_one_that_head_named(open_gate):
    gate = open_gate()
    gate.stop()
    (gate.state / "config.toml").write_text("format = 1\n")
    first = gate.start().file()
    gate.repo.git("switch", "--orphan", "side")
    gate.repo.commit(BASE_FILES | {"side": "x\n"})
    second = gate.file(new_file("other"))
    assert [gate.facts(each)["branch"] for each in (first, second)] == ["main", "side"]
    assert [gate.approve(each)["verdict"] for each in (first, second)] == ["PASS", "PASS"]


@pytest.mark.slow
def test_a_fault_of_git_is_not_taken_for_staleness(open_gate, tmp_path):
    broken = tmp_path / "broken"
    wrapper = (
        f'#!/bin/sh\n[ "$1" = merge-base -a -e {broken} ] && exit 128\nexec {shutil.which("git")} "$@"\n'
    )
    Repo(tmp_path).write({"bin/git": ("100755", wrapper)})
    gate = open_gate(env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    request_id = gate.file()
    broken.touch()
    side = gate.repo.git("commit-tree", "-m", "Side", "-p", "HEAD", "HEAD^{tree}")
    gate.repo.git("merge", "--no-ff", "-m", "No straight line leads back from here", side)
    facts = gate.facts(request_id)
    assert (facts["state"], "merge-base failed" in facts["reason"]) == ("pending", True)
    gate.decide(request_id).raise_for_status()
    eventually(lambda: "merge-base failed" in (gate.facts(request_id)["reason"] or ""))
    broken.unlink()
    assert gate.outcome(request_id)["verdict"] == "PASS"


def test_a_landing_leaves_a_clean_status_so_that_git_pulls_and_switches(open_gate, tmp_path):
    origin = Repo.create(tmp_path / "origin", BASE_FILES | GATED)
    origin.git("clone", "-q", ".", tmp_path / "clone")
    repo = Repo(tmp_path / "clone")
    repo.write({".git/info/exclude": "*.mine"})
    gate = open_gate(repo=repo)
    receipts = [gate.land(diff)["receipt_path"] for diff in (EDIT, new_file("bad"))]
    assert all((repo.root / path).exists() for path in (*receipts, LEDGER, DEPLOYED_STATE))
    origin.commit({"upstream": "x\n"})
    repo.commit({"local": "x\n"})
    repo.write({"notes.mine": "x\n"})
    repo.git("pull", "-q", "--rebase")
    repo.git("switch", "-c", "other", "HEAD~2")
    assert repo.git("status", "--porcelain") == ""
    assert repo.read(".git/info/exclude").count(LEDGER) == 1


def test_with_record_files_off_nothing_is_written_into_the_checkout(open_gate):
    gate = open_gate(GATED, env={"UNI_GATE_RECORD__FILES": "false"})
    data = gate.land()
    gate.cli("sync")
    assert gate.repo.git("status", "--porcelain", "--ignored") == ""
    assert (gate.public_root / data["receipt_path"]).exists()
    assert verdicts_in((gate.public_root / LEDGER).read_text()) == ["PASS"]


def test_a_denied_request_still_opens_once_its_base_is_pruned(open_gate):
    gate = open_gate()
    gate.repo.commit({"fruit.txt": "apple\nbanana\ncherry\n", "doomed": "x\n"})
    request_id = gate.file()
    gate.decide(request_id, "deny", note="Too ripe.")
    gate.repo.git("reset", "--hard", "HEAD~")
    gate.repo.git("reflog", "expire", "--expire=now", "--all")
    gate.repo.git("gc", "-q", "--prune=now")
    shown = gate.cli("show", request_id).stdout
    assert all(text in shown for text in ("denied", "Too ripe.", "as it was sent", "+blueberry"))
    origin = {"Origin": gate.url}
    gate.http.post(f"{gate.url}/sign-in", json={"token": gate.operator_token}, headers=origin)
    page = gate.http.get(f"{gate.url}/requests/{request_id}").raise_for_status().text
    assert all(text in page for text in ("Denied", "Too ripe.", "as it was sent", "blueberry"))


def test_a_sparse_blobless_clone_is_refused_up_front_with_advice_that_works(open_gate, tmp_path):
    origin = Repo.create(tmp_path / "origin", BASE_FILES | {"deep/file": "x\n"})
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "-q", "--filter=blob:none", "--sparse", origin.root.as_uri(), tmp_path / "sparse")
    gate = open_gate(repo=Repo(tmp_path / "sparse"))
    reply = gate.propose()
    assert "partial clone" in reply["data"]["reason"]
    assert "partial clone" in gate.cli("doctor", status=1).stdout
    subprocess.run(reply["how_to_fix"].split("`")[1], shell=True, cwd=gate.repo.root, env=GIT_ENV, check=True)
    assert gate.land()["verdict"] == "PASS"
    gate.verify()


def test_a_change_lands_in_a_bare_repository(open_gate, tmp_path):
    Repo.create(tmp_path / "origin", BASE_FILES | GATED).git(
        "clone", "-q", "--bare", ".", tmp_path / "bare.git"
    )
    gate = open_gate(repo=Repo(tmp_path / "bare.git"))
    before = set(gate.repo.root.iterdir())
    assert "no review is there" in gate.propose(review="config")["data"]["reason"]
    data = gate.land(review=REVIEW)
    assert (gate.public_root / data["receipt_path"]).exists()
    assert verdicts_in((gate.public_root / LEDGER).read_text()) == ["PASS"]
    assert "+blueberry" in gate.cli("show", data["request_id"]).stdout
    for command in ("sync", "doctor"):
        gate.cli(command)
    gate.verify("--all", "--replay")
    assert set(gate.repo.root.iterdir()) == before


def test_init_takes_a_branch_and_refuses_one_that_is_not_there(open_gate, tmp_path):
    gate = open_gate()
    gate.repo.git("branch", "release")
    env = {"UNI_GATE_STATE": str(tmp_path / "second")}
    assert "main, release" in gate.cli("init", "--branch", "trunk", env=env, status=1).stderr
    assert "cannot be" in gate.cli("init", "--branch", "main~1", env=env, status=1).stderr
    gate.cli("init", "--branch", "release", "--sandbox", "bwrap", env=env)
    assert '[branch]\nname = "release"\n' in (tmp_path / "second/config.toml").read_text()


def test_what_would_stop_a_landing_is_found_before_anyone_is_asked(open_gate, tmp_path):
    (tmp_path / "deps").mkdir()
    folders = json.dumps([{"source": str(tmp_path / "deps"), "target": "deps"}])
    gate = open_gate(GATED, env={"UNI_GATE_LAUNCHER__READ_ONLY": folders})
    assert "collides" in gate.propose(new_file("deps/mine"))["data"]["reason"]
    request_id = gate.file()
    for spoil, cause, repair in (
        ((tmp_path / "deps").rmdir, "is missing", (tmp_path / "deps").mkdir),
        (
            lambda: gate.repo.write({LEDGER: "{}".encode("utf-16")}),
            "UTF-16",
            (gate.repo.root / LEDGER).unlink,
        ),
    ):
        spoil()
        assert cause in gate.propose(new_file("more"))["data"]["reason"]
        assert cause in gate.facts(request_id)["reason"]
        refused = gate.decide(request_id)
        assert (refused.status_code, cause in refused.text) == (503, True)
        repair()
    assert gate.approve(request_id)["verdict"] == "PASS"
