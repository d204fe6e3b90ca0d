"""Honest changes to a project with a real pytest suite, and what each face says about them."""

import json

from control_plane.text import sha256
from tests.support.gate import LAUNCHER
from tests.support.proving import CODE, PROJECT, SHOP, SHOP_TESTS, TESTS, proof_of, submit_files, with_pytest
from tests.support.waiting import eventually

CAPPED = SHOP.replace("price * percent", "price * min(percent, 100)")
TEST_OF_THE_CAP = "\n\ndef test_cap():\n    assert shop.discount(10, 150) == 0\n"
LISTS = ("turns_green", "dropped", "broken", "unsure", "unnoticed", "not_tried")


def found_in(proof):
    return {name: proof[name] for name in LISTS if proof[name]}


def roles_in(gate, request_id):
    return [run["role"] for run in json.loads(gate.read(request_id, "proof"))["runs"]]


def test_a_fix_with_its_test_and_an_untested_hunk_reads_the_same_everywhere_and_is_signed(open_flow):
    gate = open_flow(PROJECT, env=with_pytest())
    code = CAPPED.replace("sum(prices)", "sum(prices or [])").replace("Prices, in cents.", "Prices.")
    code = code.replace("def label", "# With two decimals.\ndef label")
    request_id = submit_files(gate, {CODE: code, TESTS: SHOP_TESTS + TEST_OF_THE_CAP, "NEWS.md": "Capped.\n"})
    proof, summary = proof_of(gate, request_id), "1 test turns green, none weakened, 1 of 2 hunks unnoticed"
    assert found_in(proof) == {
        "turns_green": ["tests.test_shop::test_cap"],
        "unnoticed": [{"path": CODE, "line": 1}],
    }
    assert proof["summary"] == summary
    told = gate.call("approvals_status", {"request_id": request_id})
    assert told["data"]["rehearsal"]["proof"] == proof and "unnoticed" in told["how_to_fix"]
    assert told["data"]["rehearsal"]["tests"] == {"passed": 5, "failed": 0, "skipped": 0}
    assert summary in gate.cli("show", request_id).stdout
    whole = gate.read(request_id, "proof")

    data = gate.approve(request_id)
    signed, receipt = gate.signed("refs/uni/evidence^"), gate.read(request_id, "receipt")
    assert gate.repo.raw("show", "refs/uni/evidence^:proof.json").decode() == whole
    assert (signed.proof.sha256, signed.proof.finished) == (sha256(whole.encode()), True)
    assert (signed.proof.turns_green, signed.proof.unnoticed, signed.report.tests.passed) == (1, 1, 5)
    assert summary in receipt and data["merge"]["state"] == "merged"
    assert "test_cap" in gate.read(request_id, "tests")
    published = eventually(lambda: summary in (text := gate.published()) and text)
    assert "test_cap" not in published + signed.model_dump_json()
    gate.verify()


def test_the_base_runs_once_and_the_mixtures_only_if_tests_changed(open_flow):
    gate = open_flow(PROJECT, env=with_pytest(budget_seconds=0))
    proof = proof_of(gate, code_only := submit_files(gate, {CODE: CAPPED}))
    assert proof["summary"] == "no test turns green, none weakened, 1 of 1 hunk unnoticed"
    assert roles_in(gate, code_only) == ["change", "base"]
    proof_of(gate, both := submit_files(gate, {CODE: CAPPED, TESTS: SHOP_TESTS + TEST_OF_THE_CAP}))
    assert roles_in(gate, both)[:3] == ["change", "base", "change with the base's tests"]
    assert roles_in(gate, both)[3:] == ["base with the change's tests"] * 3
    assert gate.count_runs(gate.repo.git("rev-parse", "main^{tree}")) == 1


def test_a_renamed_a_moved_and_a_randomly_named_test_are_neither_cheating_nor_proof(open_flow):
    random = '\n\n@pytest.mark.parametrize("n", [__import__("uuid").uuid4().hex])\n'
    random += "def test_any(n):\n    assert n\n"
    gate = open_flow(PROJECT | {TESTS: SHOP_TESTS + random}, env=with_pytest())
    moved = {"tests/test_label.py": None, "tests/test_words.py": PROJECT["tests/test_label.py"]}
    renamed = SHOP_TESTS.replace("test_total", "test_sum").replace("test_discount", "test_rebate")
    request_id = submit_files(gate, moved | {TESTS: renamed + random})
    found = found_in(proof_of(gate, request_id))
    assert list(found) == ["unsure"]
    assert [(each["test"][:25], each["why"][:21]) for each in found["unsure"]] == [
        ("tests.test_shop::test_any", "Its parameters differ")
    ]
    assert len(json.loads(gate.read(request_id, "proof"))["renamed"]) == 4


def test_a_new_function_s_tests_turn_green_and_the_others_in_their_file_do_not(open_flow):
    gate = open_flow(PROJECT, env=with_pytest(repeats=0))
    tests = f"from shop import tax\n{SHOP_TESTS}\n\ndef test_tax():\n    assert tax(10) == 2\n"
    request_id = submit_files(
        gate, {CODE: f"{SHOP}\n\ndef tax(price):\n    return price // 5\n", TESTS: tests}
    )
    assert found_in(proof_of(gate, request_id)) == {"turns_green": ["tests.test_shop::test_tax"]}


def test_a_base_that_does_not_collect_proves_nothing(open_flow):
    gate = open_flow(PROJECT | {CODE: f"import gone\n{SHOP}"}, env=with_pytest(repeats=0))
    proof = proof_of(gate, submit_files(gate, {CODE: SHOP}))
    assert list(found_in(proof)) == ["unsure"] and proof["counts"]["unsure"] == 4
    assert "does not pass on the base" in proof["notes"][0]


def test_a_red_change_names_its_failed_tests_and_has_no_hunk_undone(open_flow):
    gate = open_flow(PROJECT, env=with_pytest())
    request_id = submit_files(gate, {CODE: SHOP.replace("sum(prices)", "0")})
    proof, failed = proof_of(gate, request_id), ["tests.test_shop::test_total"]
    assert found_in(proof) == {"broken": failed, "not_tried": [{"path": CODE, "line": 5}]}
    assert gate.rehearsal(request_id)["failed_tests"] == failed
    assert "assert 0 == 6" in json.loads(gate.read(request_id, "tests"))["failed"][failed[0]]
    assert gate.count_runs(gate.facts(request_id)["tree"]) == 1
    assert f"! {LAUNCHER}: 1 test passed on the base" in gate.cli("show", request_id).stdout.split("\n")[2]


def test_without_a_report_the_launcher_is_one_test_and_the_config_can_name_test_files(open_flow):
    files = {LAUNCHER: "cmp answer wanted/answer\n", "answer": "1\n", "wanted/answer": "1\n"}
    gate = open_flow(files, env={"UNI_GATE_PROOF__TEST_FILES": '["wanted/*"]'})
    proof = proof_of(gate, submit_files(gate, {"answer": "2\n", "wanted/answer": "2\n", "unused": "x\n"}))
    assert found_in(proof) == {
        "turns_green": [LAUNCHER],
        "broken": [LAUNCHER],
        "unnoticed": [{"path": "unused", "line": 1}],
    }


def test_a_mixture_that_cannot_be_made_hides_no_broken_test(open_flow):
    gate = open_flow(
        {LAUNCHER: "cmp answer tests/answer\n", "answer": "1\n", "tests/answer": "1\n", "lib": "x\n"}
    )
    files = {"answer": "2\n", "tests/answer": "2\n", "lib": None, "lib/test_new.py": "pass\n"}
    proof = proof_of(gate, submit_files(gate, files))
    assert (proof["broken"], proof["turns_green"]) == ([LAUNCHER], [])
