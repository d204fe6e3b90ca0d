"""The recipes of docs/launchers.md, as written there: each must test the patched code, without a network."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.parametrize("kind", ["bwrap"])
PAGE = Path(__file__).parents[2] / "docs/launchers.md"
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


def recipe(heading):
    section = PAGE.read_text().split(f"### {heading}\n")[1]
    config, launcher = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    return tomllib.loads(config)["launcher"], launcher


def assert_only_the_patch_passes(bench, command, patch, failure):
    unpatched = bench.run(command)
    assert unpatched.exit_code and failure in unpatched.stdout, unpatched
    bench.says(command, patch)


def test_pytest_in_a_venv_with_an_editable_install(bench):
    config, launcher = recipe("pytest with a venv")
    test = "import app\n\ndef test_answer():\n    assert app.ANSWER == 42\n"
    root = bench.create({"check.sh": launcher, "src/app.py": "ANSWER = 41\n", "test_app.py": test}).repo.root
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        shutil.copytree(Path(find_spec(name).origin).parent, packages / name)
    shutil.copy(find_spec("py").origin, packages)
    (packages / "__editable__.app.pth").write_text(f"{root}/src\n")
    if not Path(sys.base_prefix).is_relative_to("/usr"):
        config["read_only"].append({"source": sys.base_prefix, "target": sys.base_prefix})
    bench.open(**config)
    assert_only_the_patch_passes(bench, ["sh", "check.sh"], {"src/app.py": "ANSWER = 42\n"}, b"1 failed")


@pytest.mark.needs("node")
def test_node_with_its_modules_and_a_workspace(bench):
    config, launcher = recipe("Node")
    test = "require('assert').equal(require('twice')(require('half')), 42)\n"
    bench.create({"check.sh": launcher, "half/index.js": "module.exports = 20\n", "app.test.js": test})
    modules = {"twice/index.js": "module.exports = n => 2 * n\n", "half": ("120000", "../half")}
    bench.repo.write({f"node_modules/{path}": content for path, content in modules.items()})
    prefix = Path(shutil.which("node")).resolve().parents[1]
    if not prefix.is_relative_to("/usr"):
        config["read_only"].append({"source": prefix, "target": "/opt/node"})
        config["env"] = {"PATH": "/opt/node/bin:$PATH"}
    bench.open(**config)
    patch = {"half/index.js": "module.exports = 21\n"}
    assert_only_the_patch_passes(bench, ["sh", "check.sh"], patch, b"40 == 42")


@pytest.mark.needs("elixir", "mix")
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
    assert_only_the_patch_passes(bench, ["elixir", "check.exs"], {"lib/app.ex": app.format(21)}, b"1 failure")
