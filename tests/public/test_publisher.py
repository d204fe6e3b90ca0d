import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from control_plane.errors import GateError
from control_plane.publishing import watch
from control_plane.publishing.folder import start_folder
from public_mcp.folder import PublicFolder
from schemas.public_folder import LEDGER, MAX_BUNDLE_BYTES
from schemas.validation import problems
from tests.public.rig import Publishing, sha256

GATE_LOG = "docs/gates/PUBLIC_GATE_LOG.md"


def gate_facts(publishing):
    return publishing.folder.finding("self_audit")["result"]["data"]["gate"]


def test_a_repository_with_no_commit_gives_a_valid_empty_folder(publishing):
    assert publishing.folder.problem() is None
    assert publishing.bundles() == {}
    assert gate_facts(publishing)["head"] is None


def test_only_regular_files_committed_under_the_two_folders_are_published(publishing):
    publishing.repo.commit(
        {
            "docs/receipts/a.md": "a",
            "docs/receipts/deep/é b.sh": ("100755", "b"),
            "production/docs/receipts/c.md": "c",
            "docs/receipts/link.md": ("120000", "../../secret.env"),
            "docs/receipts-private/d.md": "d",
            "secret.env": "KEY=1",
        }
    )
    publishing.repo.write({"docs/receipts/draft.md": "draft", "docs/receipts/a.md": "edited"})
    publishing.publisher.refresh()
    assert publishing.bundles() == {
        "docs/receipts/a.md": b"a",
        "docs/receipts/deep/é b.sh": b"b",
        "production/docs/receipts/c.md": b"c",
    }
    assert publishing.folder.git_commit() == publishing.repo.head()


def test_what_is_no_longer_committed_is_withdrawn(publishing):
    publishing.commit({f"docs/receipts/{name}": name for name in ("gone/x", "edited", "linked", "kept")})
    publishing.commit(
        {
            "docs/receipts/gone/x": None,
            "docs/receipts/edited": "new",
            "docs/receipts/linked": ("120000", "kept"),
        }
    )
    assert publishing.bundles() == {"docs/receipts/edited": b"new", "docs/receipts/kept": b"kept"}
    assert not (publishing.root / "docs/receipts/gone").exists()
    assert publishing.folder.read_bundle(sha256("edited")) is None


def test_a_file_and_a_folder_can_take_each_others_place(publishing):
    publishing.commit({"docs/receipts/x": "file"})
    as_file = publishing.repo.head()
    publishing.commit({"docs/receipts/x": None, "docs/receipts/x/y": "inner"})
    assert publishing.bundles() == {"docs/receipts/x/y": b"inner"}
    publishing.repo.git("reset", "-q", "--hard", as_file)
    publishing.publisher.refresh()
    assert publishing.bundles() == {"docs/receipts/x": b"file"}


def test_a_receipt_purged_from_history_is_withdrawn(publishing):
    publishing.commit({"docs/receipts/kept": "kept"})
    publishing.commit({"docs/receipts/leak": "leak"})
    publishing.repo.git("reset", "-q", "--hard", "HEAD~")
    publishing.repo.git("reflog", "expire", "--expire=now", "--all")
    publishing.repo.git("gc", "-q", "--prune=now")
    publishing.publisher.refresh()
    assert publishing.bundles() == {"docs/receipts/kept": b"kept"}


def test_twin_files_stay_readable_until_both_are_gone(publishing):
    publishing.commit({"docs/receipts/a": "same", "docs/receipts/b": "same"})
    publishing.commit({"docs/receipts/a": None})
    assert publishing.bundles() == {"docs/receipts/b": b"same"}


def test_a_landing_publishes_its_files_the_ledger_and_the_gates_facts(publishing):
    own = publishing.record.land()
    publishing.repo.write({LEDGER: "{}\n"})
    publishing.publisher.publish_landing()
    assert publishing.bundles() == own
    assert publishing.files()[LEDGER] == b"{}\n"
    assert gate_facts(publishing)["ledger_sha256"] == sha256("{}\n")


@pytest.mark.parametrize("suffix", ["", "/inner"])
@pytest.mark.parametrize("committed_first", [True, False])
def test_no_commit_can_replace_or_withdraw_the_gates_own_receipt(publishing, suffix, committed_first):
    own = publishing.record.land()
    forged = f"{max(own)}{suffix}"
    if committed_first:
        publishing.commit({forged: "forged"})
    publishing.publisher.publish_landing()
    publishing.commit({forged: "forged"})
    assert publishing.bundles() == own
    publishing.restart()
    assert publishing.bundles() == own
    publishing.commit({forged: None})
    assert publishing.bundles() == own


def test_a_bad_file_blocks_nothing_else(publishing, caplog):
    publishing.commit({"docs/receipts/huge": "small at first"})
    publishing.repo.commit(
        {
            "docs/receipts/huge": bytes(MAX_BUNDLE_BYTES + 1),
            os.fsdecode(b"docs/receipts/caf\xe9"): "latin-1 name",
            "docs/receipts/lost": "lost",
            "docs/receipts/z": "z",
        }
    )
    oid = publishing.repo.git("rev-parse", "HEAD:docs/receipts/lost")
    (publishing.repo.root / ".git/objects" / oid[:2] / oid[2:]).unlink()
    publishing.publisher.refresh()
    assert publishing.bundles() == {"docs/receipts/z": b"z"}
    assert caplog.text.count("is not published") == 3
    publishing.repo.git("hash-object", "-w", "docs/receipts/lost")
    publishing.publisher.refresh()
    assert "docs/receipts/lost" in publishing.bundles()


def test_a_restart_repairs_damage_and_withdraws_what_went_meanwhile(publishing):
    own = publishing.record.land()
    publishing.commit({"docs/receipts/kept": "kept", "docs/receipts/old/gone": "gone"})
    publishing.repo.commit({"docs/receipts/old/gone": None})
    for path in ("docs/receipts/kept", "index.json", f"index/{sha256('kept')[:3]}.json"):
        (publishing.root / path).write_bytes(b"")
    publishing.restart()
    assert publishing.bundles() == own | {"docs/receipts/kept": b"kept"}
    assert publishing.folder.problem() is None


@pytest.mark.parametrize("wiped", ["", "docs", "index"])
@pytest.mark.parametrize("step", ["refresh", "publish_landing"])
def test_a_wiped_folder_is_filled_again(publishing, wiped, step):
    own = publishing.record.land()
    publishing.commit({"docs/receipts/a": "a", LEDGER: "row\n"})
    shutil.rmtree(publishing.root / wiped)
    getattr(publishing.publisher, step)()
    assert publishing.bundles() == own | {"docs/receipts/a": b"a"}
    assert publishing.files()[LEDGER] == b"row\n"


def test_an_idle_refresh_writes_nothing_and_starts_no_git(publishing, monkeypatch):
    monkeypatch.setattr(watch, "_CLOCK_TICK_NS", 0)
    publishing.commit({"docs/receipts/a": "a", LEDGER: "row\n"})
    publishing.publisher.refresh()
    before = watch.stamp(*sorted(publishing.root.rglob("*")))
    monkeypatch.setattr("git.Git.execute", None)
    publishing.publisher.refresh()
    assert watch.stamp(*sorted(publishing.root.rglob("*"))) == before


def test_the_ledger_follows_the_working_tree(publishing):
    for content in (b"\xef\xbb\xbfone\r\n", b"\xef\xbb\xbftwo\r\n"):
        publishing.repo.write({LEDGER: content})
        publishing.publisher.refresh()
        assert publishing.files()[LEDGER] == content


@pytest.mark.parametrize("folder", ["docs/receipts", "production/docs/receipts", "docs/receipts/old"])
def test_a_committed_file_that_poses_as_a_receipt_is_not_published(publishing, folder):
    publishing.commit({f"{folder}/UNI_authored_x.md": "verdict: PASS", f"{folder}/review.md": "fine"})
    assert list(publishing.bundles()) == [f"{folder}/review.md"]


def test_another_user_can_read_the_folder_whatever_the_umask(tmp_path):
    before = os.umask(0o077)
    try:
        with Publishing(tmp_path) as publishing:
            publishing.commit({"docs/receipts/deep/er/a": "a", LEDGER: "row\n"})
            publishing.probe()
    finally:
        os.umask(before)
    for path in (publishing.root, *publishing.root.rglob("*")):
        assert path.stat().st_mode & 0o777 == (0o755 if path.is_dir() else 0o644), path


@pytest.mark.parametrize("files", [["docs/receipts/draft.md"], ["index.json", "src/main.py"]])
def test_someone_elses_folder_is_never_taken_over(publishing, files):
    publishing.repo.write({f"site/{name}": "mine" for name in files})
    before = publishing.repo.snapshot()
    with pytest.raises(GateError, match="is not a public folder"):
        start_folder(publishing.repo.root / "site")
    assert publishing.repo.snapshot() == before


def test_a_started_folder_is_a_valid_root(tmp_path):
    start_folder(tmp_path / "a/public")
    assert PublicFolder(tmp_path / "a/public").problem() is None


def test_a_reader_never_sees_half_a_ledger_while_threads_publish(publishing):
    versions = [letter * 200_000 for letter in (b"a", b"b")]
    done = threading.Event()

    def keep(action):
        while not done.is_set():
            action()

    def read():
        assert (publishing.root / LEDGER).read_bytes() in versions

    publishing.commit({LEDGER: versions[0]})
    with ThreadPoolExecutor() as pool:
        others = [pool.submit(keep, action) for action in (read, publishing.publisher.refresh)]
        try:
            for number in range(20):
                publishing.repository.files.write(LEDGER, versions[number % 2])
                publishing.record.land()
                publishing.publisher.publish_landing()
        finally:
            done.set()
    assert [other.result() for other in others] == [None, None]
    assert len(publishing.bundles()) == 40


def test_the_manifest_hashes_the_files_at_the_newest_public_tag(publishing):
    files = {
        GATE_LOG: "log",
        "production/schemas/a.json": "{}",
        "production/schemas/b.txt": "",
        "docs/lab_team/p.md": "p",
    }
    publishing.commit(files)
    for name, year in (("public-9", 2025), ("public-2", 2026), ("v3", 2027)):
        publishing.repo.git("tag", "-m", name, name, env={"GIT_COMMITTER_DATE": f"{year}-01-01T00:00:00Z"})
    publishing.commit({GATE_LOG: "later", "docs/PUBLIC_README.md": "later"})
    manifest = publishing.folder.finding("manifest")["result"]
    assert problems("public_manifest", manifest) == []
    assert manifest["public_tag"] == "public-2"
    assert manifest["bundle"] == {
        "schemas": [{"path": "production/schemas/a.json", "sha256": sha256("{}")}],
        "personas": [{"path": "docs/lab_team/p.md", "sha256": sha256("p")}],
        "gate_log": {"path": GATE_LOG, "sha256": sha256("log")},
        "evidence_log_frame_schema": {"path": "docs/observability/evidence_log.md"},
        "public_readme": {"path": "docs/PUBLIC_README.md"},
    }


def test_without_a_usable_tag_the_manifest_says_why(publishing):
    publishing.commit({"README.md": "x"})
    publishing.repo.git("tag", "public-1")
    publishing.publisher.refresh()
    assert GATE_LOG in publishing.folder.finding("manifest")["reason"]
    publishing.repo.git("tag", "-d", "public-1")
    publishing.publisher.refresh()
    assert "no public-* tag" in json.dumps(publishing.folder.finding("manifest"))
