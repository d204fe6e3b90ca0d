"""A small Python project whose real pytest suite runs behind a gate."""

import json
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from tests.support.gate import LAUNCHER
from tests.support.interpreter import PYTHON
from tests.support.waiting import eventually

PYTEST_LAUNCHER = (
    "exec python3 -m pytest -q -p no:cacheprovider --continue-on-collection-errors "
    '--junitxml="$UNI_JUNIT_XML"\n'
)
CODE, TESTS = "shop.py", "tests/test_shop.py"
SHOP = '''"""Prices, in cents."""


def total(prices):
    return sum(prices)


# Spacing, so that each function is a hunk of its own.
#
#
#
#


def discount(price, percent):
    return price - price * percent // 100


#
#
#
#
#


def label(price):
    return f"{price // 100}.{price % 100:02}"
'''
SHOP_TESTS = """import pytest

import shop


def test_total():
    assert shop.total([1, 2, 3]) == 6


@pytest.mark.parametrize(("price", "percent", "left"), [(100, 0, 100), (200, 10, 180)])
def test_discount(price, percent, left):
    assert shop.discount(price, percent) == left
"""
LABEL_TESTS = """from pathlib import Path

from shop import label


def test_label():
    assert label(105) == Path("tests/label.golden").read_text()
"""
PROJECT = {
    LAUNCHER: PYTEST_LAUNCHER,
    CODE: SHOP,
    TESTS: SHOP_TESTS,
    "tests/test_label.py": LABEL_TESTS,
    "tests/label.golden": "1.05",
}


def with_pytest(packages=None, **more):
    """A gate's settings that lend its launchers the pytest that runs these tests.

    Its Python comes too, since another version would compile all of pytest again in each sandbox.
    """
    packages = packages or Path(find_spec("pytest").origin).parents[1]
    folders = [{"source": str(packages), "target": "/opt/packages"}, *PYTHON]
    env = {"PYTHONPATH": "/work/src:/opt/packages", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return {
        "UNI_GATE_LAUNCHER__READ_ONLY": json.dumps(folders),
        "UNI_GATE_LAUNCHER__ENV": json.dumps(env | {"PATH": f"{sys.base_prefix}/bin:$PATH"}),
    } | {f"UNI_GATE_PROOF__{key.upper()}": str(value) for key, value in more.items()}


def submit_files(gate, files, title="Change the shop", **more):
    """`files` maps a path to its new text, or to None."""
    repo, env = gate.repo, {"GIT_INDEX_FILE": str(gate.folder / "index")}
    repo.git("read-tree", "main", env=env)
    for path, text in files.items():
        content = text if isinstance(text, bytes) else (text or "").encode()
        oid = repo.git("hash-object", "-w", "--stdin", stdin=content)
        row = f"{0 if text is None else 100644} {oid}\t{path}\n"
        repo.git("update-index", "--index-info", stdin=row.encode(), env=env)
    return gate.submit(repo.raw("diff", "--cached", "--binary", "main", env=env).decode(), title, **more)


def proof_of(gate, request_id, seconds=120):
    def done():
        time.sleep(0.1)  # Asking more often would take the core that the proof needs.
        proof = gate.facts(request_id)["rehearsal"]["proof"]
        return proof["state"] == "done" and proof

    return eventually(done, seconds)


def junit(passed=(), failed=(), skipped=()):
    kinds = (("", passed), ('<failure message="no"/>', failed), ("<skipped/>", skipped))
    cases = "".join(f'<testcase classname="c" name="{n}">{x}</testcase>' for x, names in kinds for n in names)
    return f"<testsuite>{cases}</testsuite>"
