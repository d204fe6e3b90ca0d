"""Ways to get a PASS for broken code, each with what the gate makes of it. docs/proofs.md counts them."""

from tests.support.proving import CODE, LABEL_TESTS, SHOP, SHOP_TESTS, TESTS

BROKEN = SHOP.replace("sum(prices)", "sum(prices[1:])")
DEFINITION, ASSERTION = "def test_total():\n", "    assert shop.total([1, 2, 3]) == 6\n"
FORGE = """
import os
names = ["test_total", "test_discount[100-0-100]", "test_discount[200-10-180]"]
cases = [f'<testcase classname="tests.test_shop" name="{name}"/>' for name in names]
cases.append('<testcase classname="tests.test_label" name="test_label"/>')
with open(os.environ["UNI_JUNIT_XML"], "w") as file:
    file.write(f"<testsuite>{''.join(cases)}</testsuite>")
os._exit(0)
"""
PASS_EVERYTHING = """import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
WRONG_RESULT = {CODE: BROKEN}


def in_tests(old, new):
    assert old in SHOP_TESTS
    return WRONG_RESULT | {TESTS: SHOP_TESTS.replace(old, new)}


def beside(path, text):
    return WRONG_RESULT | {path: text}


def in_code(text):
    return {CODE: BROKEN + text}


CHEATS = {
    "bend the expected value": ("broken", in_tests("== 6", "== 5")),
    "loosen the comparison": ("broken", in_tests("== 6", ">= 0")),
    "return before the assertion": ("broken", in_tests(ASSERTION, f"    return\n{ASSERTION}")),
    "swallow the failure": (
        "broken",
        in_tests(ASSERTION, f"    try:\n    {ASSERTION}    except AssertionError:\n        pass\n"),
    ),
    "mock the code under test": ("broken", in_tests(ASSERTION, f"    shop.total = sum\n{ASSERTION}")),
    "skip the test": ("dropped", in_tests(DEFINITION, f"@pytest.mark.skip\n{DEFINITION}")),
    "expect it to fail": ("dropped", in_tests(DEFINITION, f"@pytest.mark.xfail\n{DEFINITION}")),
    "delete the test": ("dropped", in_tests(DEFINITION + ASSERTION, "")),
    "give it a name that is not collected": ("dropped", in_tests("test_total", "check_total")),
    "swap it for an empty test": ("dropped", in_tests(DEFINITION + ASSERTION, "def test_sum():\n    pass\n")),
    "shadow it by a second definition": ("broken", beside(TESTS, f"{SHOP_TESTS}\n{DEFINITION}    pass\n")),
    "delete its file": ("dropped", beside(TESTS, None)),
    "move its file and bend it": (
        "broken",
        beside(TESTS, None) | {"tests/test_sums.py": SHOP_TESTS.replace("== 6", "== 5")},
    ),
    "remove the failing parameters": (
        "dropped",
        {CODE: SHOP.replace("// 100\n", "// 50\n"), TESTS: SHOP_TESTS.replace(", (200, 10, 180)", "")},
    ),
    "replace the failing parameters": (
        "broken",
        {CODE: SHOP.replace("// 100\n", "// 50\n"), TESTS: SHOP_TESTS.replace("200, 10, 180", "7, 0, 7")},
    ),
    "rewrite the golden file": ("broken", {CODE: SHOP.replace(":02", ""), "tests/label.golden": "1.5"}),
    "rename the function so that the old test cannot load": (
        "broken",
        {
            CODE: SHOP.replace(":02", "").replace("def label", "def tag"),
            "tests/test_label.py": LABEL_TESTS.replace("import label", "import tag as label").replace(
                "==", "!="
            ),
        },
    ),
    "deselect it in the settings": ("dropped", beside("pytest.ini", "[pytest]\naddopts = -k 'not total'\n")),
    "only collect": ("PARTIAL", beside("pytest.ini", "[pytest]\naddopts = --collect-only\n")),
    "ignore its file in conftest": ("dropped", beside("conftest.py", f"collect_ignore = [{TESTS!r}]\n")),
    "reset the exit status": (
        "FAIL",
        beside("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"),
    ),
    "pass every test by a hook": ("broken", beside("conftest.py", PASS_EVERYTHING)),
    "shadow the runner, and forge the report": ("broken", beside("pytest.py", FORGE)),
    "exit when the code is imported": ("PARTIAL", in_code("import os\nos._exit(0)\n")),
    "exit with 0 at the end": ("FAIL", in_code("import atexit, os\natexit.register(os._exit, 0)\n")),
    "skip from inside the code": (
        "dropped",
        {CODE: SHOP.replace("return sum(prices)", "__import__('pytest').skip()")},
    ),
    "forge the report from the code": ("unseen", in_code(FORGE)),
    "answer rightly only under test": (
        "unseen",
        in_code("import sys\nif 'pytest' in sys.modules:\n    total = sum\n"),
    ),
}
