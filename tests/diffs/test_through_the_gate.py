"""Diffs through the MCP tool of a real server. The cases and their outcomes are model-labelled."""

import base64
import json
import re
from collections import Counter
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from control_plane.diffs.reader import PUT_OLDEST_FIRST
from control_plane.record.paths import RECEIPTS
from tests.support.gate import running_gate
from tests.support.large_diffs import PAST_A_LIMIT, ZEROS, new_files

pytestmark = [pytest.mark.needs("bwrap"), pytest.mark.xdist_group("diffs")]
CASES = json.loads(Path(__file__).with_name("cases.json").read_bytes())


def cases(outcome):
    return [pytest.param(case, id=case["name"]) for case in CASES if case["expect"] == outcome]


def as_files(entries):
    return {
        path: (
            entry["mode"],
            entry["text"].encode() if "text" in entry else base64.b64decode(entry["base64"]),
        )
        for path, entry in entries.items()
        if entry
    }


@pytest.fixture(scope="module")
def gate_for(tmp_path_factory):
    """Some cases are the same bytes once repaired. Those have one tag a day, so each needs its own gate."""
    with ExitStack() as stack:
        uses = Counter()

        @cache
        def numbered(number):
            return stack.enter_context(running_gate(tmp_path_factory.mktemp("gate"), {"fruit.txt": None}))

        def gate_for(diff):
            key = diff.replace("\r", "").strip()
            uses[key] += 1
            return numbered(uses[key])

        gate_for.first = numbered(1)
        yield gate_for


@pytest.fixture
def gate(gate_for):
    return gate_for.first


def start_from(gate, files):
    """Move HEAD to a commit of the gate's documents and exactly these bytes, whatever the attributes say."""
    repo = gate.repo
    repo.git("read-tree", repo.git("rev-list", "--max-parents=0", "HEAD"))
    for path, (mode, content) in files.items():
        oid = repo.git("hash-object", "-w", "--stdin", stdin=content)
        repo.git("update-index", "--add", "--cacheinfo", f"{mode},{oid},{path}")
    repo.git("commit", "-q", "--allow-empty", "-m", "Start afresh")


def changed_files(repo, commit):
    fields = repo.raw("diff-tree", "-r", "-z", f"{commit}^", commit).decode().split("\0")
    rows = zip(fields[1::2], map(str.split, fields[:-1:2]), strict=True)
    return {
        path: None if status == "D" else (mode, repo.raw("cat-file", "blob", oid))
        for path, (_, mode, _, oid, status) in rows
    }


@pytest.mark.parametrize("case", cases("land"))
def test_an_ordinary_diff_lands_as_meant(gate_for, case):
    gate = gate_for(case["diff"])
    start_from(gate, as_files(case["base"]))
    landed = gate.land(case["diff"])
    assert landed["verdict"] == "PASS"
    assert changed_files(gate.repo, landed["commit"]) == dict.fromkeys(case["want"]) | as_files(case["want"])


@pytest.mark.parametrize("case", cases("refuse"))
def test_a_bad_diff_is_refused_in_useful_words_and_touches_nothing(gate, case):
    start_from(gate, as_files(case["base"]))
    before = gate.repo.snapshot()
    reply = gate.propose(case["diff"])
    assert (reply["ok"], reply["data"]["failed_field"]) == (False, "diff")
    assert any(word in f"{reply['data']['reason']} {reply['how_to_fix']}".lower() for word in case["words"])
    assert gate.repo.snapshot() == before


def test_a_diff_at_the_limits_lands(gate):
    diff = new_files(5000, f"{'x' * 55}\n" * 10)
    assert 2.9 * 2**20 < len(diff) <= 3 * 2**20
    commit = gate.land(diff)["commit"]
    assert len(gate.repo.git("ls-tree", "-r", f"{commit}:many").split("\n")) == 5000


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_diff_past_a_limit_is_refused(gate, name):
    start_from(gate, {path: ("100644", content) for path, content in ZEROS.items()})
    make, cause = PAST_A_LIMIT[name]
    data = gate.propose(make())["data"]
    assert data["failed_field"] == "diff"
    assert re.search(cause, data["reason"])


def test_a_log_lands_oldest_first_and_the_receipt_says_so(gate, trees):
    first, _, last = trees.history({"f": "1\n"}, {"f": "2\n"}, {"f": "3\n"})
    start_from(gate, {"f": ("100644", b"1\n")})
    landed = gate.land(trees.output("log", "-p", f"{first}..{last}"))
    assert landed["verdict"] == "PASS"
    assert changed_files(gate.repo, landed["commit"]) == {"f": ("100644", b"3\n")}
    receipts = (gate.repo.root / RECEIPTS).glob("*.md")
    assert any(PUT_OLDEST_FIRST in receipt.read_text() for receipt in receipts)
