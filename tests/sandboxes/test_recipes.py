"""The recipes of docs/recipes.md as written: each tests the patched code, and does not pass on no test."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

from control_plane.record.report import Listing
from control_plane.runs.runner import judge_run
from tests.support.interpreter import PYTHON

pytestmark = pytest.mark.parametrize("kind", ["bwrap"])
PAGE = Path(__file__).parents[2] / "docs/recipes.md"
MIX_PROJECT = """
defmodule {name}.MixProject do
  use Mix.Project
  def project, do: [app: :{app}, version: "0.1.0", deps: [{deps}]]
end
"""
MIX_TEST = """
defmodule AppTest do
  use ExUnit.Case
  test "answer", do: assert(Twice.of(App.half()) == 42)
end
"""
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>app</groupId><artifactId>app</artifactId><version>1</version>
<properties><maven.compiler.release>11</maven.compiler.release></properties>
<dependencies><dependency>
<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
</dependency></dependencies>
<build><plugins>
<plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
<plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version></plugin>
</plugins></build></project>
"""
JAVA_TEST_PATH = "src/test/java/AppTest.java"
JAVA_TEST = """public class AppTest {
    @org.junit.Test public void answer() { org.junit.Assert.assertEquals(42, App.answer); }
}
"""


def recipe(heading):
    section = PAGE.read_text().split(f"## {heading}\n")[1]
    config, launcher = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    return tomllib.loads(config)["launcher"], launcher


def assert_only_the_patch_passes(bench, launcher, patch, test, failure, without_tests):
    def judged(changes):
        run = bench.run(["elixir" if launcher.endswith(".exs") else "bash", launcher], changes)
        listing = Listing.read(run.report.content) if run.report and run.report.counts else None
        return judge_run(run, owes_report=True).verdict, listing, run

    verdict, listing, run = judged(None)
    assert verdict == "FAIL" and listing and failure in listing.failed[test], run
    verdict, listing, run = judged(patch)
    assert (verdict, listing.passed) == ("PASS", [test]), run
    assert judged(patch | without_tests)[0] != "PASS"


def test_pytest_in_a_venv_with_an_editable_install(bench):
    config, launcher = recipe("pytest")
    test = "import app\n\ndef test_answer():\n    assert app.ANSWER == 42\n"
    root = bench.create({"check.sh": launcher, "src/app.py": "ANSWER = 41\n", "test_app.py": test}).repo.root
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        shutil.copytree(Path(find_spec(name).origin).parent, packages / name)
    shutil.copy(find_spec("py").origin, packages)
    (packages / "__editable__.app.pth").write_text(f"{root}/src\n")
    config["read_only"] += PYTHON
    bench.open(**config)
    patch, test = {"src/app.py": "ANSWER = 42\n"}, "test_app::test_answer"
    assert_only_the_patch_passes(bench, "check.sh", patch, test, "41 == 42", {"test_app.py": None})


@pytest.mark.needs("node")
def test_node_with_its_modules_and_a_workspace(bench):
    config, launcher = recipe("Node")
    test = (
        "require('node:test')('answer', () => require('assert').equal(require('twice')(require('half')), 42))"
    )
    bench.create({"check.sh": launcher, "half/index.js": "module.exports = 20\n", "app.test.js": test})
    modules = {"twice/index.js": "module.exports = n => 2 * n\n", "half": ("120000", "../half")}
    bench.repo.write({f"node_modules/{path}": content for path, content in modules.items()})
    prefix = Path(shutil.which("node")).resolve().parents[1]
    if not prefix.is_relative_to("/usr"):
        config["read_only"].append({"source": prefix, "target": "/opt/node"})
        config["env"] = {"PATH": "/opt/node/bin:$PATH"}
    bench.open(**config)
    patch = {"half/index.js": "module.exports = 21\n"}
    assert_only_the_patch_passes(bench, "check.sh", patch, "answer", "40 == 42", {"app.test.js": ""})


@pytest.mark.needs("elixir", "mix")
@pytest.mark.slow
def test_elixir_with_a_build_folder_that_holds_other_code(bench):
    config, launcher = recipe("Elixir")
    app = "defmodule App do\n  def half, do: {}\nend\n"
    project = MIX_PROJECT.format(name="App", app="app", deps='{:twice, path: "deps/twice"}')
    files = {"mix.exs": project, "lib/app.ex": app.format(20), "check.exs": launcher}
    bench.create(files | {"test/app_test.exs": MIX_TEST, "test/test_helper.exs": "ExUnit.start()\n"})
    bench.repo.write(
        {
            "deps/twice/mix.exs": MIX_PROJECT.format(name="Twice", app="twice", deps=""),
            "deps/twice/lib/twice.ex": "defmodule Twice do\n  def of(n), do: 2 * n\nend\n",
            "lib/app.ex": app.format(21),  # Uncommitted, and right: the base must fail all the same.
        }
    )
    env = os.environ | config["env"] | {"HOME": str(bench.folder)}
    subprocess.run(["mix", "compile"], cwd=bench.repo.root, env=env, check=True, capture_output=True)
    bench.open(memory_mib=1024, **config)
    patch, gone = {"lib/app.ex": app.format(21)}, {"test/app_test.exs": None}
    assert_only_the_patch_passes(bench, "check.exs", patch, "AppTest::answer", "left:  40", gone)


@pytest.mark.needs("go", "gotestsum")
@pytest.mark.slow
def test_go(bench):
    config, launcher = recipe("Go")
    app, check = "package app\nconst Answer = {}\n", "if Answer != 42 { t.Fatal(Answer) }"
    test = f'package app\nimport "testing"\nfunc TestAnswer(t *testing.T) {{ {check} }}\n'
    bench.create(
        {"check.sh": launcher, "go.mod": "module app\n", "app.go": app.format(41), "a_test.go": test}
    )
    bench.open(memory_mib=1024, disk_mib=512, **config)
    patch = {"app.go": app.format(42)}
    assert_only_the_patch_passes(bench, "check.sh", patch, "app::TestAnswer", "41", {"a_test.go": None})


@pytest.mark.needs("/usr/bin/cargo")
@pytest.mark.slow
def test_cargo(bench):
    config, launcher = recipe("cargo")
    app, test = "pub const ANSWER: u8 = {};\n", "#[test]\nfn answer() { assert_eq!(app::ANSWER, 42); }\n"
    files = {"Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\n', "src/lib.rs": app.format(41)}
    bench.create(files | {"check.sh": launcher, "tests/a.rs": test}).open(memory_mib=1024, **config)
    patch = {"src/lib.rs": app.format(42)}
    assert_only_the_patch_passes(bench, "check.sh", patch, "integration::answer", "", {"tests/a.rs": None})


@pytest.mark.needs("mvn", "javac")
@pytest.mark.slow
def test_maven(bench):
    config, launcher = recipe("Maven")
    app, source = "class App {{ static int answer = {}; }}", "src/main/java/App.java"
    files = {"check.sh": launcher, "pom.xml": POM, source: app.format(41), JAVA_TEST_PATH: JAVA_TEST}
    bench.create(files)
    # Debian's packages are a repository, of links that lead out of it.
    repository = bench.folder / "m2"
    subprocess.run(["cp", "-rL", "/usr/share/maven-repo", repository], capture_output=True)
    config["read_only"][0]["source"] = repository
    bench.open(memory_mib=2048, **config)
    patch, gone = {source: app.format(42)}, {JAVA_TEST_PATH: None}
    assert_only_the_patch_passes(bench, "check.sh", patch, "AppTest::answer", "was:<41>", gone)
