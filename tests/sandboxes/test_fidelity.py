"""The launcher sees exactly the approved tree, and the report says what was really on the disk."""

import hashlib
import os
from dataclasses import replace

import pytest

from control_plane.errors import SandboxFault
from tests.support.sandboxes import MANY_FILES, on_every_kind, on_local_kinds

ODD_NAME = os.fsdecode(b'-odd "name"\n\xff*|`.txt')
BASE = {
    ".gitignore": "*.log\n",
    ".gitattributes": "*.txt text eol=crlf ident\n*.u16 working-tree-encoding=UTF-16\nkept export-ignore\n",
    "kept": "kept\n",
    "edited.txt": "$Id$\none\n",
    "deleted": "gone soon\n",
    "old-name": "a line that moves\n" * 20,
    "becomes-folder": "file\n",
    "becomes-file/inner": "inner\n",
    "becomes-link/kept": "inner\n",
    "tool": "#!/bin/sh\n",
}
CHANGES = {
    "edited.txt": "$Id$\ntwo\n",
    "deleted": None,
    "old-name": None,
    "new-name": "a line that moves\n" * 20,
    "becomes-folder": None,
    "becomes-folder/inner": "folder\n",
    "becomes-file/inner": None,
    "becomes-file": "now a file\n",
    "becomes-link/kept": None,
    "becomes-link": ("120000", "."),
    "tool": ("100755", "#!/bin/sh\n"),
    "ignored.log": "tracked all the same\n",
    "crlf.txt": "a\r\nb",
    "plain.u16": "not UTF-16\n",
    "binary": bytes(range(256)),
    "empty": "",
    ODD_NAME: "odd\n",
}


def digest(value):
    content = value[1] if isinstance(value, tuple) else value
    data = content.encode() if isinstance(content, str) else content
    return None if data is None else hashlib.sha256(data).hexdigest()


@on_every_kind
@pytest.mark.parametrize(("serving", "algorithm"), [(False, "sha1"), (True, "sha256")])
def test_every_form_of_change_gives_gits_tree_and_the_bytes_on_disk(bench, serving, algorithm):
    bench.create(BASE | MANY_FILES, f"--object-format={algorithm}").open(serving, {"spares": 0})
    script = "git status --porcelain; git rev-parse HEAD^{tree}; test -x tool && cat kept edited.txt crlf.txt"
    job = bench.job(script, CHANGES)
    run = bench.sandboxes.run(job)
    assert run.tree == job.tree
    assert run.files == {path: digest(value) for path, value in CHANGES.items()}
    assert run.stdout == f"{job.tree}\nkept\n$Id$\ntwo\na\r\nb".encode()
    assert (run.exit_code, run.stderr, run.sandbox["kind"]) == (0, b"", bench.kind)


@on_every_kind
def test_an_empty_diff_runs_on_the_base_where_a_submodule_is_an_empty_folder(bench):
    bench.create()
    bench.repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    bench.repo.git("commit", "-qm", "Add a submodule")
    said = bench.open().says(
        "git status --porcelain; git rev-parse HEAD^{tree}; ls -A library; git rev-list --count HEAD"
    )
    assert said == f"{bench.tree()}\n1\n"


@on_every_kind
def test_the_launcher_never_starts_on_a_tree_that_was_not_approved(bench):
    job = bench.create().open().job("echo started", {"README": "changed\n"})
    run = bench.sandboxes.run(replace(job, diff=b""))
    assert (run.tree, run.exit_code, run.stdout) == (job.base_tree, None, b"")
    assert run.files == {"README": digest("text\n")}


@on_local_kinds
def test_a_diff_that_does_not_apply_is_a_fault(bench):
    job = bench.create().open().job("true", {"README": "changed\n"})
    with pytest.raises(SandboxFault, match="does not apply"):
        bench.sandboxes.run(replace(job, diff=job.diff.replace(b"-text", b"-other")))


@on_local_kinds
def test_a_tree_larger_than_the_disk_limit_is_a_fault_that_names_the_limit(bench):
    bench.create({"large": os.urandom(3 << 20)}).open(disk_mib=2)
    with pytest.raises(SandboxFault) as raised:
        bench.run("true")
    assert "launcher.disk_mib" in raised.value.how_to_fix


@on_local_kinds
def test_a_view_catches_up_with_each_new_base_and_keeps_nothing_of_the_old(bench, overlays):
    bench.create(BASE | MANY_FILES | {"password": "hunter2\n"}).open(serving=True)
    first = bench.job("cat password")
    assert bench.sandboxes.run(first).stdout == b"hunter2\n"
    snapshots = bench.snapshots()
    base_changes = bench.job("true", CHANGES | {"password": None})
    bench.repo.git("update-ref", "HEAD", bench.repo.git("commit-tree", "-m", "Move on", base_changes.tree))
    said = bench.says(
        "git status --porcelain; git fsck --no-dangling --no-progress 2>&1; cat edited.txt;"
        "git cat-file --batch-all-objects --batch | grep -ac 'hunter2\\|password'; grep -rl password .; true",
        {"edited.txt": "$Id$\nsix\n"},
    )
    assert said == "$Id$\nsix\n0\n"
    assert bench.sandboxes.run(first).stdout == b"hunter2\n"
    assert bench.snapshots() == snapshots != []


@pytest.mark.parametrize("kind", ["bwrap"])
def test_a_base_with_an_empty_folder_is_reached_by_difference_too(bench):
    repo = bench.create(MANY_FILES).open(serving=True).repo
    bench.says("true")
    rows = repo.raw("ls-tree", "HEAD") + f"040000 tree {repo.git('mktree')}\tvoid\n".encode()
    tree = repo.git("mktree", stdin=rows)
    repo.git("update-ref", "HEAD", repo.git("commit-tree", "-m", "Add an empty folder", tree))
    assert bench.says("git rev-parse HEAD^{tree}") == f"{tree}\n"


@pytest.mark.parametrize("kind", ["bwrap"])
@pytest.mark.parametrize("files", [{}, MANY_FILES], ids=["scratch", "view"])
def test_an_edit_of_the_same_size_in_the_same_second_is_seen(bench, files):
    bench.create(files).open(serving=True)
    for number in range(5):
        bench.repo.commit({"README": f"old{number}\n"})
        assert bench.says("echo same >README; git status -s", {"README": f"new{number}\n"}) == " M README\n"
