"""A snapshot outlasts its server, and the next one uses it only if nothing has touched it."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import docker
import pytest

from sandbox_worker import fingerprint
from tests.support.sandboxes import MANY_FILES, on_local_kinds
from tests.support.waiting import eventually

LOOK = "cat many/0/0.txt; ls many/1 | wc -l; git status --short; stat -f -c %T ."
AS_COMMITTED = "0\n22\noverlayfs\n"
on_bwrap = pytest.mark.parametrize("kind", ["bwrap"])


@pytest.fixture
def kept(bench, overlays):
    """The name of the snapshot that a server has left."""
    assert bench.create(MANY_FILES).open(serving=True, sandbox={"spares": 0}).says(LOOK) == AS_COMMITTED
    bench.close()
    [name] = bench.snapshots()
    return name


def folder_of(bench, name):
    if bench.kind == "bwrap":
        return bench.cache / "snapshots" / name
    with closing(docker.from_env()) as client:
        return Path(client.api.inspect_volume(name)["Mountpoint"])


def assert_built_anew(bench, kept):
    assert bench.open(serving=True, sandbox={"spares": 0}).says(LOOK) == AS_COMMITTED
    eventually(lambda: kept not in bench.snapshots())


def edit_unseen_by_git(folder):
    file = folder / "many/0/0.txt"
    before = file.stat()
    file.write_text("9\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@on_local_kinds
def test_the_next_server_goes_on_with_it_and_catches_up(bench, kept):
    bench.repo.commit({"README": "newer\n"})
    bench.open(serving=True, sandbox={"spares": 0})
    assert bench.says(f"cat README; {LOOK}") == f"newer\n{AS_COMMITTED}"
    assert bench.snapshots() == [kept]


@on_local_kinds
@pytest.mark.root
def test_an_edit_that_keeps_the_size_and_the_date_is_noticed(bench, kept):
    edit_unseen_by_git(folder_of(bench, kept))
    assert_built_anew(bench, kept)


@on_bwrap
@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "many/1/1.txt").unlink(),
        lambda folder: (folder / "many/1/stray").touch(),
        lambda folder: shutil.rmtree(next(folder.glob(".git/objects/??"))),
    ],
    ids=["a file is gone", "a file is new", "objects are gone"],
)
def test_other_damage_is_noticed(bench, kept, damage):
    damage(folder_of(bench, kept))
    assert_built_anew(bench, kept)


@on_bwrap
@pytest.mark.parametrize("change", [{"worker": "another"}, {"format": 2}, {"name": "../.."}])
def test_one_that_another_release_noted_is_removed(bench, kept, change):
    note = bench.cache / "snapshot.json"
    note.write_text(json.dumps(json.loads(note.read_text()) | change))
    assert_built_anew(bench, kept)


@on_bwrap
def test_one_whose_tree_has_been_pruned_is_replaced(bench, kept):
    bench.repo.write({"README": "rewritten\n"})
    bench.repo.git("commit", "-qa", "--amend", "-m", "Rewrite")
    bench.repo.git("reflog", "expire", "--expire=now", "--all")
    bench.repo.git("gc", "-q", "--prune=now")
    assert_built_anew(bench, kept)


def test_a_reboot_changes_the_fingerprint(tmp_path, monkeypatch):
    boot, files = tmp_path / "boot_id", tmp_path / "files"
    files.mkdir()
    monkeypatch.chdir(files)
    monkeypatch.setattr(fingerprint, "_BOOT", boot)
    found = []
    for boot_id in ("first", "first", "second"):
        boot.write_text(boot_id)
        found.append(fingerprint.fingerprint())
    assert found[0] == found[1] != found[2]
