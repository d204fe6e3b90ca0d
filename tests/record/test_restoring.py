"""The state and the evidence ref restore each other, and only from what verifies."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from control_plane.record.verifier import VerifiedEntry
from tests.support.gate import EDIT, LAUNCHER, LiveGate, new_file
from tests.support.repos import Repo

REF = "refs/uni/evidence"
PICKY = {LAUNCHER: "echo ran; test ! -e bad\n"}


def published(gate):
    receipts = sorted(path.name for path in gate.public_root.rglob("uni_authored_uni*.md"))
    facts = json.loads((gate.public_root / "status/self_audit.json").read_text())["result"]["data"]["gate"]
    return receipts, facts["evidence_head"], facts["verdicts"]


def clone_again(gate, *pushed):
    """Push `pushed`, delete the checkout, and clone it again in the same place."""
    origin = Repo.create(gate.folder / "origin.git", None, "--bare")
    gate.repo.git("push", "-q", origin.root, "main", *pushed)
    shutil.rmtree(gate.repo.root)
    origin.git("clone", "-q", "--no-local", ".", gate.repo.root)
    return origin


def forge_newest_receipt(repo):
    index = {"GIT_INDEX_FILE": str(repo.root.parent / "index")}
    forged = repo.raw("show", f"{REF}:receipt.md").replace(b"FAIL", b"PASS")
    blob = repo.git("hash-object", "-w", "--stdin", stdin=forged)
    repo.git("read-tree", REF, env=index)
    repo.git("update-index", "--cacheinfo", f"100644,{blob},receipt.md", env=index)
    commit = repo.raw("cat-file", "commit", REF).split(b"\n", 1)[1]
    commit = f"tree {repo.git('write-tree', env=index)}\n".encode() + commit
    repo.git("update-ref", REF, repo.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=commit))


def test_a_forged_entry_is_refused_by_name_and_written_nowhere(open_gate, tmp_path):
    gate = open_gate(PICKY)
    repo, good, bad, waiting = (
        gate.repo,
        gate.land(),
        gate.land(new_file("bad")),
        gate.file(new_file("later")),
    )
    forge_newest_receipt(repo)
    repo.git("clean", "-fdxq")
    before, no_gate = repo.snapshot(), {"UNI_GATE_STATE": str(tmp_path / "none")}
    for answer in (
        gate.cli("adopt", good["tag"], status=1).stderr,
        gate.cli("sync", status=1).stderr,
        gate.cli("sync", "--key", gate.public_key, env=no_gate, status=1).stderr,
        gate.propose(new_file("more"))["data"]["reason"],
        gate.decide(waiting).text,
    ):
        assert f"The entry for {bad['tag']}" in answer
    assert repo.snapshot() == before
    repo.git("update-ref", "-d", REF)
    gate.cli("sync")
    assert "verdict: FAIL" in repo.read(bad["receipt_path"])
    assert gate.approve(waiting)["verdict"] == "PASS"
    gate.verify()


def test_sync_in_a_clone_needs_the_key_that_signed(open_gate, tmp_path):
    gate, other = open_gate(), LiveGate(tmp_path / "other")
    other.http.close()
    data, no_gate = gate.land(), {"UNI_GATE_STATE": str(tmp_path / "none")}
    gate.repo.git("clean", "-fdxq")
    assert "--key" in gate.cli("sync", env=no_gate, status=1).stderr
    assert "No given key" in gate.cli("sync", "--key", other.public_key, env=no_gate, status=1).stderr
    assert not (gate.repo.root / data["receipt_path"]).exists()
    gate.cli("sync", "--key", gate.public_key, env=no_gate)
    assert (gate.repo.root / data["receipt_path"]).exists()


def test_entries_that_another_key_added_are_not_taken_in(open_gate, tmp_path):
    gate = open_gate()
    gate.land()
    gate.stop()
    intruder = LiveGate(tmp_path / "intruder", repo=gate.repo)
    with intruder.http:
        try:
            tag = intruder.start().land(new_file("theirs"))["tag"]
        finally:
            intruder.stop()
    before = published(gate)
    assert f"The entry for {tag}" in gate.start().propose(new_file("more"))["data"]["reason"]
    assert tag in gate.cli("sync", "--accept-gap", status=1).stderr
    assert published(gate) == before


def test_a_receipt_that_was_damaged_in_the_state_is_not_written(open_gate):
    gate = open_gate(PICKY)
    data = gate.land(new_file("bad"))
    gate.repo.git("clean", "-fdxq")
    with closing(sqlite3.connect(gate.state / "state.sqlite3")) as database:
        database.executescript("UPDATE entries SET receipt = CAST(replace(receipt, 'FAIL', 'PASS') AS BLOB)")
    assert data["tag"] in gate.cli("sync", status=1).stderr
    assert not (gate.repo.root / data["receipt_path"]).exists()


def test_only_the_verifier_makes_a_verified_entry():
    with pytest.raises(TypeError):
        VerifiedEntry("", None, b"", b"", object())


def test_sync_restores_the_whole_record_into_a_new_clone(open_gate):
    gate = open_gate(PICKY)
    gate.land()
    gate.repo.commit({"later": "x\n"})
    gate.land(new_file("bad"))
    waiting, refs = gate.file(new_file("waiting")), gate.repo.git("show-ref", "--tags")
    gate.stop()
    clone_again(gate)
    assert "uni-gate sync" in gate.cli("doctor", status=1).stdout
    assert f"in {REF}" in gate.cli("sync").stdout
    assert gate.repo.git("show-ref", "--tags") == refs
    assert gate.start().approve(waiting)["verdict"] == "PASS"
    assert "Verified 3 landings, in an unbroken chain" in gate.verify().stdout
    gate.repo.git("fsck", "--strict")


def test_when_both_have_lost_a_landing_one_command_goes_on_with_a_signed_note(open_gate, tmp_path):
    gate = open_gate(PICKY)
    gate.land()
    gate.repo.commit({"never pushed": "x\n"})
    lost = gate.land(new_file("bad"))
    gate.repo.git("reset", "-q", "--hard", "HEAD~")
    gate.stop()
    before = published(gate)
    clone_again(gate)
    for answer in (gate.cli("sync", status=1).stderr, json.dumps(gate.start().propose(new_file("more")))):
        assert (lost["tag"] in answer, "sync --accept-gap" in answer) == (True, True)
    assert published(gate) == before
    gate.cli("sync", "--accept-gap")
    gate.land(new_file("more"))
    assert (
        f"Verified 2 landings. The gate has signed that it lost these: {lost['tag']}" in gate.verify().stdout
    )
    assert set(published(gate)[0]) > set(before[0])
    (note,) = gate.public_root.rglob("uni_authored_gap_*.md")
    assert f"`{lost['tag']}` | FAIL" in note.read_text()
    gate.cli("doctor")
    assert "Nothing was missing" in gate.cli("sync", "--accept-gap").stdout


@pytest.mark.slow
def test_an_older_backup_catches_up_and_ends_its_open_requests(open_gate, tmp_path):
    gate = open_gate(PICKY)
    gate.land()
    landed, denied = gate.file(new_file("bad")), gate.file(new_file("denied"))
    gate.stop()
    shutil.copytree(gate.state, tmp_path / "backup")
    outcome = gate.start().approve(landed)
    gate.decide(denied, "deny")
    gate.land(new_file("third"))
    gate.stop()
    before = published(gate)
    shutil.rmtree(gate.state)
    shutil.copytree(tmp_path / "backup", gate.state)
    assert "2 entries that the state lacks" in gate.cli("doctor", status=1).stdout
    gate.start()
    assert published(gate) == before
    assert gate.outcome(landed) == outcome
    assert (gate.outcome(denied)["state"], "backup" in gate.outcome(denied)["reason"]) == ("error", True)
    assert "token list" in gate.cli("doctor").stdout
    assert "token list" in gate.log.read_text()
    newer = gate.file(new_file("newer"))
    gate.stop()
    assert gate.start().approve(newer)["verdict"] == "PASS"
    assert "Verified 4 landings" in gate.verify().stdout


def start_anew(gate, *options):
    done = gate.cli("init", "--sandbox", "bwrap", "--json", *options)
    gate.agent_token, gate.operator_token = (
        json.loads(done.stdout)[f"{role}_token"] for role in ("agent", "operator")
    )
    gate.start()
    return done.stderr


@pytest.mark.parametrize("lost", ["the database", "the state folder"])
def test_a_lost_state_is_made_again_and_the_public_record_keeps_its_size(open_gate, tmp_path, lost):
    gate = open_gate(env={"UNI_GATE_SERVER__PUBLIC_ROOT": str(tmp_path / "public")})
    gate.land()
    gate.land(new_file("second"))
    gate.stop()
    before, old_key = published(gate), shutil.copy(gate.public_key, tmp_path)
    (gate.state / "state.sqlite3").unlink() if lost == "the database" else shutil.rmtree(gate.state)
    start_anew(gate)
    assert published(gate) == before
    gate.land(new_file("third"))
    assert "Verified 3 landings" in gate.verify("--all", "--key", old_key).stdout


def test_an_earlier_key_s_entries_are_built_on_but_published_only_once_they_verify(open_gate, tmp_path):
    gate = open_gate()
    gate.land()
    gate.stop()
    old_key = shutil.copy(gate.public_key, tmp_path)
    shutil.rmtree(gate.state)
    assert "sync --key" in start_anew(gate)
    gate.land(new_file("second"))
    assert len(published(gate)[0]) == 1
    assert "sync --key" in gate.cli("doctor", status=1).stdout
    gate.cli("sync", "--key", old_key)
    gate.land(new_file("third"))
    assert len(published(gate)[0]) == 3
    gate.cli("doctor")
    assert "Verified 3 landings" in gate.verify("--all", "--key", old_key).stdout


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_clone_with_tags_but_no_evidence_ref_gets_no_second_chain(open_gate, tmp_path, is_lost):
    gate = open_gate()
    tag = gate.land(EDIT)["tag"]
    gate.stop()
    old_key = shutil.copy(gate.public_key, tmp_path)
    clone_again(gate, tag, REF)
    shutil.rmtree(gate.state)
    refusal = gate.cli("init", "--sandbox", "bwrap", status=1).stderr
    assert (f"git fetch origin {REF}:{REF}" in refusal, gate.state.exists()) == (True, False)
    if not is_lost:
        gate.repo.git("fetch", "origin", f"{REF}:{REF}")
    start_anew(gate, *(["--accept-gap"] if is_lost else ["--key", old_key]))
    gate.land(new_file("second"))
    said = gate.verify("--all", "--key", old_key).stdout
    assert (f"lost these: {tag}" if is_lost else "Verified 2 landings, in an unbroken chain") in said


def test_doctor_names_an_altered_entry_and_a_lock_that_was_left(open_gate):
    gate = open_gate(PICKY)
    tag = gate.land(new_file("bad"))["tag"]
    gate.stop()
    forge_newest_receipt(gate.repo)
    said = gate.cli("doctor", status=1).stdout
    assert (tag in said, "update-ref -d" in said) == (True, True)
    gate.repo.write({f".git/{REF}.lock": ""})
    os.utime(gate.repo.root / f".git/{REF}.lock", (0, 0))
    assert "evidence.lock" in gate.cli("doctor", status=1).stdout
