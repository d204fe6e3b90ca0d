"""No configured folder looks newer than the tree, so a build tool never keeps what other sources built."""

import json
import os
import subprocess
import time

import pytest

from control_plane.errors import SandboxFault
from tests.support.gate import LAUNCHER
from tests.support.sandboxes import MANY_FILES, on_local_kinds
from tests.support.waiting import eventually

BUILD = [{"source": "build", "target": "build"}]
PROJECT = {
    ".gitignore": "build\n",
    "Makefile": "check: build/lib\n\tbuild/lib\nbuild/lib: lib.c\n\tmkdir -p build\n\tcc -o $@ $<\n",
    "lib.c": "int main(void) { return 1; }\n",
    LAUNCHER: "make check\n",
}
both_supplies = pytest.mark.parametrize("files", [{}, MANY_FILES], ids=["plain", "overlay"])


@pytest.mark.needs("make", "cc")
@both_supplies
@pytest.mark.parametrize("key", ["COPIES", "READ_ONLY"])
def test_code_that_was_built_and_then_stashed_does_not_pass_a_landing(open_gate, tmp_path, files, key):
    (tmp_path / "build").mkdir()
    folders = json.dumps([{"source": str(tmp_path / "build"), "target": "build"}])
    gate = open_gate(PROJECT | files, env={f"UNI_GATE_LAUNCHER__{key}": folders})
    request_id = gate.file()
    gate.land("--- /dev/null\n+++ b/warm\n@@ -0,0 +1 @@\n+up\n")
    (gate.repo.root / "build").symlink_to(tmp_path / "build")
    gate.repo.write({"lib.c": "int main(void) { return 0; }\n"})
    subprocess.run(["make", "-B", "check"], cwd=gate.repo.root, check=True, capture_output=True)
    gate.repo.git("stash")
    assert gate.approve(request_id)["verdict"] == "FAIL"


@on_local_kinds
@both_supplies
def test_copies_keep_their_order_behind_the_tree_even_from_the_future(bench, files):
    ages = {"ancient": -(10**8), "now": 0, "deep/soon": 100, "link": 200, "far": 10**8}
    bench.create(files).open(serving=True, copies=BUILD)
    bench.repo.write({f"build/{name}": "" for name in ages} | {"build/link": ("120000", "nowhere")})
    bench.says("true")
    now = int(time.time())
    for name, age in ages.items():
        os.utime(bench.repo.root / "build" / name, (now + age, now + age), follow_symlinks=False)
    said = bench.says(f"find build -newer README; cd build; stat -c %Y {' '.join(ages)} ../README")
    dates = [int(line) for line in said.split()]
    assert dates == sorted(set(dates))
    assert dates[0] == now + ages["ancient"]


@on_local_kinds
@both_supplies
def test_a_read_only_folder_that_changed_after_the_spares_started_is_older_than_the_tree(bench, files):
    bench.create(files).repo.write({"build/deep/object": "old\n"})
    bench.open(serving=True, read_only=BUILD).says("true")
    eventually(lambda: len(bench.idle_sandboxes()) >= 2)
    (bench.repo.root / "build/deep/object").write_text("new\n")
    assert bench.says("find README -newer build/deep/object") == "README\n"


@pytest.mark.parametrize("kind", ["bwrap"])
def test_a_read_only_file_from_the_future_is_a_fault(bench):
    bench.create().repo.write({"build/object": ""})
    os.utime(bench.repo.root / "build/object", (time.time() + 3600,) * 2)
    with pytest.raises(SandboxFault, match=r"build/object.*future"):
        bench.open(read_only=BUILD).run("true")


@on_local_kinds
@both_supplies
def test_the_base_has_one_date_after_catching_up_and_only_the_diff_is_newer(bench, files):
    bench.create(files | {"kept": "", "edited": ""}).open(serving=True).says("true")
    eventually(lambda: len(bench.idle_sandboxes()) >= 2)
    bench.repo.commit({"README": "moved on\n", "new/file": "", "link": ("120000", "nowhere")})
    script = "git diff-files --name-only; find * ! -type d -newer kept; find kept -newer README"
    assert bench.says(script, {"edited": "by the diff\n"}) == "edited\n"
