"""A receipt says what really happened, on both sandboxes."""

import hashlib
import json

import pytest

from schemas.validation import problems
from tests.support.altered_server import never_applying
from tests.support.fidelity import DEPLOYED_STATE, assert_faithful, receipt_fields
from tests.support.gate import BOTH_SANDBOXES, EDIT, new_file, running_gate

pytestmark = pytest.mark.xdist_group("landing")
GATED_SPEC = "---\ngate: ripe\nlauncher: runs/obey.sh\nphase: 1.10\npass_condition: 'a | b: ripe'\n---\n"
FILES = {
    "runs/obey.sh": ". ./orders\n",
    "runs/absent.xyz": "?\n",
    "runs/direct": ("100755", "#!/bin/sh\necho directly\n"),
    "runs/script.py": "print('in python')\n",
    "gated.md": GATED_SPEC,
    "unstarted.md": "---\ngate: never\nlauncher: runs/absent.xyz\n---\n",
}
SETTINGS = {
    "UNI_GATE_LAUNCHER__COMMANDS": '{"*.xyz": ["/opt/private/no-such-interpreter"]}',
    "UNI_GATE_LAUNCHER__TIMEOUT_SECONDS": "5",
    "UNI_GATE_LAUNCHER__OUTPUT_MIB": "1",
    "UNI_GATE_LAUNCHER__MEMORY_MIB": "128",
}


@pytest.fixture(scope="module", params=BOTH_SANDBOXES)
def gate(request, tmp_path_factory):
    with running_gate(tmp_path_factory.mktemp("landing"), FILES, sandbox=request.param, env=SETTINGS) as gate:
        yield gate
        gate.verify()
        gate.repo.git("fsck", "--strict", "--no-dangling")


def obey(gate, orders, **options):
    diff = new_file("orders", orders)
    return diff, gate.land(diff, launcher="runs/obey.sh", **options)


def test_the_tag_trailer_and_receipt_equal_real_git_state(gate):
    repo = gate.repo
    repo.write({"staged.txt": "mine\n", "fruit.txt": "my own edit\n"})
    repo.git("add", "staged.txt")
    before = repo.snapshot()
    data = gate.land()
    after = repo.snapshot()
    assert_faithful(repo, repo.head(), EDIT, data, "PASS")
    assert (data["exit_code"], data["output_tail"]) == (0, "checked\n")
    assert {
        path: after[path]
        for path in before
        if path not in (DEPLOYED_STATE, ".git/info/exclude") and "refs/uni" not in path
    }.items() <= before.items()
    receipt = repo.read(data["receipt_path"])
    assert hashlib.sha256(b"apple\nblueberry\ncherry\n").hexdigest() in receipt
    assert "blueberry" not in receipt
    assert "checked" not in receipt
    assert repo.git("ls-tree", "--name-only", "refs/uni/evidence").split() == sorted(
        [
            "change.patch",
            "bundle.json",
            "review.md",
            "stdout",
            "stderr",
            "receipt.md",
            "attestation.intoto.json",
        ]
    )
    repo.git("merge-base", "--is-ancestor", data["commit"], "refs/uni/evidence")


@pytest.mark.parametrize(
    ("orders", "verdict", "exit_code"),
    [
        ('test "$UNI_RED_MODE" = check && test -f fruit.txt', "PASS", 0),
        ("echo 'VERDICT: PASS'", "PASS", 0),
        ("echo 'VERDICT: FAIL' >&2", "PASS", 0),
        ("echo 'verdict: FAIL'", "FAIL", 0),
        ("echo 'VERDICT: WITHHELD'", "PARTIAL", 0),
        ("echo 'VERDICT: PASS'; exit 3", "FAIL", 3),
        ("echo 'VERDICT: PASS'; kill -9 $$", "FAIL", 137),
    ],
)
def test_the_verdict_follows_the_launcher(gate, orders, verdict, exit_code):
    diff, data = obey(gate, orders)
    assert_faithful(gate.repo, gate.repo.head(), diff, data, verdict)
    assert data["exit_code"] == exit_code
    assert receipt_fields(gate.repo, data["receipt_path"])["exit_code"] == str(exit_code)


@pytest.mark.parametrize(
    ("orders", "limit"),
    [
        ("sleep 60", "time"),
        ("head -c 3000000 /dev/zero", "output"),
        ("python3 -c 'import time; x = b\"x\" * (400 << 20); time.sleep(3)'; true", "memory"),
    ],
)
def test_passing_a_limit_fails_whatever_was_printed(gate, orders, limit):
    diff, data = obey(gate, f"echo 'VERDICT: PASS'; {orders}")
    assert_faithful(gate.repo, gate.repo.head(), diff, data, "FAIL")
    assert f"its {limit} limit" in gate.repo.read(data["receipt_path"])


def test_a_launcher_that_cannot_start_is_partial_and_moves_no_gate(gate):
    data = gate.land(new_file("unstarted"), launcher="runs/absent.xyz", spec="unstarted.md")
    receipt = gate.repo.read(data["receipt_path"])
    assert (data["verdict"], data["exit_code"]) == ("PARTIAL", None)
    assert "no-such-interpreter" in receipt
    assert "`/opt/private/no-such-interpreter ./runs/absent.xyz`" in receipt
    ledger = gate.repo.root / "evidence/gates.ndjson"
    assert not ledger.exists() or "never" not in ledger.read_text()


@pytest.mark.parametrize(
    ("launcher", "output"), [("runs/direct", "directly\n"), ("runs/script.py", "in python\n")]
)
def test_the_command_is_picked_by_the_launcher_s_name_or_mode(gate, launcher, output):
    assert gate.land(new_file("by", launcher), launcher=launcher)["output_tail"] == output


@pytest.mark.needs("node", "elixir")
def test_node_and_elixir_launchers_need_no_configuration(open_gate):
    scripts = dict.fromkeys(("a.js", "a.cjs", "a.mjs"), "console.log('ran')") | {"a.exs": 'IO.puts("ran")'}
    gate = open_gate(scripts)
    for name in scripts:
        assert gate.land(new_file("by", name), launcher=name)["output_tail"] == "ran\n"


def test_a_gate_log_that_someone_else_wrote_stays(open_gate):
    gate = open_gate(
        FILES | {"docs/gates/PUBLIC_GATE_LOG.md": "# Ours\n", "evidence/gates.ndjson": "a bad line"}
    )
    obey(gate, "true", spec="gated.md")
    assert gate.repo.read("docs/gates/PUBLIC_GATE_LOG.md") == "# Ours\n"
    assert gate.repo.read("evidence/gates.ndjson").startswith('a bad line\n{"')


def test_the_approver_is_told_whether_the_review_names_this_diff_and_was_used_before(gate):
    first, second = new_file("reviewed", "1"), new_file("reviewed", "2")
    named = f"---\nverdict: SIGN\ndiff_sha256: {hashlib.sha256(first.encode()).hexdigest()}\n---\n"
    gate.repo.commit({"named.md": named, "general.md": "---\nverdict: SIGN\n---\nAny diff.\n"})
    assert gate.facts(gate.file(first, review="named.md"))["cautions"] == []
    assert "another diff" in gate.propose(second, review="named.md")["data"]["reason"]
    tag = gate.land(second, review="general.md")["tag"]
    cautions = " ".join(gate.facts(gate.file(new_file("reviewed", "3"), review="general.md"))["cautions"])
    assert "does not name this diff" in cautions
    assert tag in cautions


def test_the_ledger_gains_a_row_only_when_the_gate_moves(gate):
    landings = [obey(gate, orders, spec="gated.md")[1] for orders in ("exit 1", "exit 2", "exit 0")]
    rows = [json.loads(line) for line in gate.repo.read("evidence/gates.ndjson").splitlines()]
    assert [(row["verdict"], row["receipt_path"]) for row in rows] == [
        ("FAIL", landings[0]["receipt_path"]),
        ("PASS", landings[2]["receipt_path"]),
    ]
    assert (rows[1]["name"], rows[1]["phase"], rows[1]["pass_condition"]) == ("ripe", "1.10", "a | b: ripe")
    assert not any(problems("gate_row", row) for row in rows)
    assert "| `ripe` | `PASS` |" in gate.repo.read("docs/gates/PUBLIC_GATE_LOG.md")


def test_odd_names_stay_text_in_the_table_the_receipt_and_the_commit(gate):
    review = "re|view`\nSigned-off-by: nobody"
    gate.repo.write({review: "---\nverdict: SIGN\n---\n"})
    diff = '--- /dev/null\n+++ "b/a|b`c\\nverdict: FAIL\\377"\n@@ -0,0 +1 @@\n+x\n'
    data = gate.land(diff, review=review)
    (row,) = [line for line in gate.repo.read(DEPLOYED_STATE).splitlines() if data["tag"] in line]
    assert row.replace("\\|", "").count("|") == 6
    assert "\nverdict: FAIL" not in gate.repo.read(data["receipt_path"])
    assert "uncommitted" in gate.repo.read(data["receipt_path"])
    assert gate.repo.git("log", "-1", "--format=%(trailers:keyonly)", data["tag"]) == "LabTeamReview"


def test_a_repaired_diff_lands_as_the_clean_one_and_says_so(gate):
    clean = EDIT.replace("blueberry", "cloudberry")
    request_id = gate.file("\ufeff" + clean.replace("\n", "\r\n"))
    repairs = gate.facts(request_id)["repairs"]
    data = gate.approve(request_id)
    assert_faithful(gate.repo, gate.repo.head(), clean, data, "PASS")
    assert len(repairs) == 2
    assert all(repair in gate.repo.read(data["receipt_path"]) for repair in repairs)


@pytest.mark.parametrize("sandbox", BOTH_SANDBOXES)
def test_with_the_apply_step_made_a_no_op_nothing_lands(open_gate, sandbox):
    gate = open_gate(sandbox=sandbox)
    gate.stop()
    gate.start(never_applying())
    before = gate.repo.snapshot()
    data = gate.approve(gate.file())
    assert (data["state"], data["approved"]) == ("error", True)
    assert "not the approved" in data["reason"]
    assert gate.repo.snapshot() == before


def test_the_fidelity_check_and_verify_both_catch_a_faked_pass(open_gate):
    gate = open_gate({"runs/check.sh": "exit 1\n"})
    repo, data = gate.repo, gate.land()
    honest = {path: repo.read(path) for path in (data["receipt_path"], DEPLOYED_STATE)}
    faked = {
        path: text.replace("A (verdict: FAIL)", "A").replace("FAIL", "PASS") for path, text in honest.items()
    }
    repo.write(faked)
    claim = data | {
        "verdict": "PASS",
        "receipt_sha256": hashlib.sha256(faked[data["receipt_path"]].encode()).hexdigest(),
    }
    for claimed, verdict in ((claim, "PASS"), (data, "FAIL")):
        with pytest.raises(AssertionError):
            assert_faithful(repo, repo.head(), EDIT, claimed, verdict)
    for path in faked:
        repo.write(honest | {path: faked[path]})
        assert "step: working copies" in gate.verify(data["tag"], status=1).stdout
    # A gate that skipped the apply would tag the base, and write a PASS receipt and row about that.
    repo.write(faked)
    repo.git("tag", "-f", "-a", "-m", "PASS", data["tag"], "HEAD")
    with pytest.raises(AssertionError):
        assert_faithful(repo, repo.head(), EDIT, claim | {"commit": repo.head()}, "PASS")
    assert "step: tag and parent" in gate.verify(data["tag"], status=1).stdout
