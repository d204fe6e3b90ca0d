"""The folders that the config gives to launchers."""

import shutil

import pytest
from pydantic import ValidationError

from control_plane.config.load import Config
from control_plane.config.sandbox import Folder
from control_plane.errors import GateError, SandboxFault
from control_plane.sandboxes.choice import set_up
from tests.support.sandboxes import MANY_FILES, on_local_kinds
from tests.support.waiting import eventually

on_bwrap = pytest.mark.parametrize("kind", ["bwrap"])


def folder(source, target=None):
    return [{"source": source, "target": target or source}]


@on_local_kinds
@pytest.mark.parametrize("serving", [False, True])
def test_read_only_folders_stay_as_they_are_and_copies_are_the_launchers_own(bench, serving):
    bench.create(MANY_FILES | {"web/app.js": ""}).repo.write({"web/modules/a": "a\n", "build/b": "b\n"})
    bench.open(
        serving, read_only=folder("web/modules") + folder("build", "/opt/built"), copies=folder("build")
    )
    script = (
        "echo more >>build/b; cat web/modules/a build/b /opt/built/b; git status -s; ! touch web/modules/a"
    )
    for _ in range(2):
        assert bench.says(script, {"web/new.js": "new\n"}) == "a\nb\nmore\nb\n"


@on_local_kinds
def test_the_checkout_and_the_state_stay_hidden_inside_a_configured_folder(bench):
    bench.folder.chmod(0o755)
    (bench.folder / "shown").write_text("")
    bench.create().repo.write({".env": "secret", "tools/tool": ""})
    bench.open(
        read_only=folder(bench.folder, "/opt/all") + folder("tools"), copies=folder(bench.folder, "copy")
    )
    bench.cache.parent.chmod(0o755)
    (bench.cache.parent / "key").write_text("secret")
    found = bench.says("find /opt/all copy tools -type f ! -name index").split()
    assert found == ["/opt/all/shown", "copy/shown", "tools/tool"]


@on_local_kinds
def test_a_spare_does_not_keep_showing_a_folder_that_was_replaced(bench):
    bench.create().repo.write({"modules/version": "1\n"})
    bench.open(serving=True, read_only=folder("modules"))
    assert bench.says("cat modules/version") == "1\n"
    eventually(lambda: len(bench.idle_sandboxes()) >= 2)
    shutil.rmtree(bench.repo.root / "modules")
    bench.repo.write({"modules/version": "2\n"})
    assert bench.says("cat modules/version") == "2\n"


@on_bwrap
@pytest.mark.parametrize(
    ("source", "target", "changes", "words"),
    [
        ("absent", "x", {}, "is missing"),
        (".", "x", {}, "checkout"),
        (".git/objects", "x", {}, "checkout"),
        ("../state", "x", {}, "state"),
        ("modules", "tracked", {}, "collides with tracked"),
        ("modules", "link/x", {}, "collides with link"),
        ("modules", "modules", {"modules/added": "x\n"}, "collides with modules/added"),
        ("modules", "new/x", {"new": ("120000", "tracked")}, "collides with new"),
    ],
)
@pytest.mark.parametrize("key", ["read_only", "copies"])
def test_a_folder_that_would_leak_or_cover_the_tree_is_a_fault(bench, key, source, target, changes, words):
    bench.create({"tracked/a": "", "link": ("120000", "tracked")}).repo.write({"modules/a": ""})
    with pytest.raises(SandboxFault, match=words):
        bench.open(**{key: folder(source, target)}).run("true", changes)


@on_bwrap
def test_a_folder_that_the_launcher_could_not_read_is_a_fault_and_not_a_failure(bench):
    closed = bench.folder / "closed"
    closed.mkdir(mode=0o100)
    with pytest.raises(SandboxFault, match="Permission denied") as fault:
        bench.create().open(read_only=folder(closed, "closed")).run("true")
    assert "readable by everyone" in fault.value.how_to_fix


@pytest.mark.parametrize("target", ["", ".", "/", "../up", ".git/hooks", "/proc/x", "/tmp", "//proc", "a\nb"])
def test_a_target_that_belongs_to_the_sandbox_is_refused(target):
    with pytest.raises(ValidationError):
        Folder(source="x", target=target)


def test_kubernetes_refuses_folders_of_this_machine():
    with pytest.raises(GateError, match="pod cannot see"):
        set_up(Config(sandbox={"kind": "kubernetes"}, launcher={"copies": folder("deps")}), print)
