"""Each of the seven checks, through the real MCP client."""

import os
import subprocess
from pathlib import Path

import pytest

from schemas.validation import problems
from tests.support.gate import BOTH_SANDBOXES, EDIT, LAUNCHER, REVIEW, SPEC, new_file, running_gate

pytestmark = pytest.mark.xdist_group("refusals")
SIGNED = "---\nverdict: SIGN\n---\n"
VARIANT_FIELDS = ["lab_team_review_receipt_path", "typed_spec_path", "paired_red_launcher_path"]


@pytest.fixture(scope="module", params=BOTH_SANDBOXES)
def gate(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("refusals")
    files = {
        "edited.md": "a\n",
        "edited.sh": "true\n",
        "link.md": ("120000", SPEC),
        "linked": ("120000", "docs/receipts"),
        "paired.md": "---\nlauncher: runs/other.sh\n---\n",
        "broken.md": "---\ngate: a: b\n---\n",
        "check.xyz": "?\n",
        "rejected.md": "---\nmerged_verdict: REJECT\n---\n",
    }
    with running_gate(folder, files, sandbox=request.param) as gate:
        gate.repo.write(
            {"edited.md": "b\n", "edited.sh": "false\n", "draft.md": "a\n", "../outside.md": SIGNED}
        )
        gate.repo.write({".git/review.md": SIGNED, "huge.md": SIGNED + "x" * (8 << 20)})
        os.mkfifo(gate.repo.root / "pipe.md")
        yield gate


def assert_refused(gate, arguments, field, words):
    before = gate.repo.snapshot()
    for tool in ("uni_propose_change", "uni_check_change"):
        reply = gate.call(tool, arguments)
        assert (reply["ok"], reply["evidence_class"], reply["data"]["failed_field"]) == (False, "Sec", field)
        assert words in f"{reply['data']['reason']} {reply['how_to_fix']}"
        assert ("audit_id" in reply) == (tool == "uni_propose_change")
        assert reply["provenance"]["git_commit"] == gate.repo.head()
    assert gate.api("/api/proposals?state=pending").json() == {"proposals": []}
    assert gate.repo.snapshot() == before


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"diff": ""}, "diff", "empty"),
        ({"diff": "", "spec": "absent.md"}, "diff", "empty"),
        ({"spec": "absent.md", "launcher": "absent.sh"}, "spec_path", "does not exist"),
        ({"spec": "draft.md"}, "spec_path", "not committed"),
        ({"spec": "link.md"}, "spec_path", "regular file"),
        ({"spec": "docs"}, "spec_path", "regular file"),
        ({"spec": "../outside.md"}, "spec_path", "inside"),
        ({"spec": "a\0b"}, "spec_path", "inside"),
        ({"spec": "x" * 5000}, "spec_path", "regular file"),
        ({"spec": "broken.md"}, "spec_path", "YAML"),
        ({"launcher": "absent.sh", "review": "absent.md"}, "red_launcher_path", "does not exist"),
        ({"launcher": "check.xyz"}, "red_launcher_path", "no command"),
        ({"spec": "paired.md"}, "red_launcher_path", "runs/other.sh"),
        ({"review": "absent.md", "schema_version": 2}, "review_verdict_path", "no review is there"),
        ({"review": "rejected.md"}, "review_verdict_path", "REJECT"),
        ({"review": "../outside.md"}, "review_verdict_path", "inside"),
        ({"review": "/" + REVIEW}, "review_verdict_path", "relative"),
        ({"review": ".git/review.md"}, "review_verdict_path", "inside"),
        ({"review": "linked/lab_team_review_1.md"}, "review_verdict_path", "link"),
        ({"review": "pipe.md"}, "review_verdict_path", "regular file"),
        ({"review": "huge.md"}, "review_verdict_path", "8,388,608 bytes"),
        ({"schema_version": 2, "git_head_sha": None}, "evidence_bundle.schema_version", "schema"),
        ({"timestamp": "yesterday"}, "evidence_bundle.timestamp", "date-time"),
        ({"extra": "x"}, "evidence_bundle.extra", "schema"),
        ({"fleet_status_sha": "x" * 70000}, "evidence_bundle", "bytes"),
        ({"typed_spec_path": "edited.md"}, "evidence_bundle.typed_spec_path", SPEC),
        ({"diff": EDIT.replace("banana", "mango")}, "diff", "fruit.txt"),
        ({"diff": new_file("evidence/gates.ndjson")}, "diff", "protected"),
        (
            {"diff": f"--- a/{LAUNCHER}\n+++ b/{LAUNCHER}\n@@ -1 +1 @@\n-echo checked\n+true\n"},
            "diff",
            "launcher",
        ),
    ],
)
def test_the_first_failing_check_refuses_and_nothing_is_touched(gate, options, field, words):
    assert_refused(gate, gate.arguments(**options), field, words)


@pytest.mark.parametrize("claim", [lambda head: None, lambda head: head[:12], lambda head: "0" * 40])
def test_a_bundle_that_does_not_name_head_is_given_head(gate, claim):
    head = gate.repo.head()
    assert_refused(gate, gate.arguments(git_head_sha=claim(head)), "evidence_bundle.git_head_sha", head)


@pytest.mark.parametrize("field", VARIANT_FIELDS)
def test_the_variant_refuses_a_bundle_that_the_base_schema_accepts(gate, field):
    arguments = gate.arguments(**{field: ""})
    for _ in ("empty", "absent"):
        assert not problems("evidence_bundle", arguments["evidence_bundle"])
        assert_refused(gate, arguments, f"evidence_bundle.{field}", "schema")
        arguments["evidence_bundle"].pop(field, None)


@pytest.mark.parametrize(
    "name", ["diff", "spec_path", "red_launcher_path", "review_verdict_path", "evidence_bundle"]
)
def test_a_missing_or_mistyped_argument_gets_the_same_refusal(gate, name):
    arguments = gate.arguments()
    assert_refused(gate, arguments | {name: 7}, name, "is wrong")
    del arguments[name]
    assert_refused(gate, arguments, name, "is missing")


def test_an_agent_learns_nothing_of_a_file_that_is_not_a_review(gate):
    private = {
        "secrets.yml": "---\npassword: hunter2: x\n---\n",
        "plain.env": "KEY=hunter2\n",
        "keys.md": "---\nhunter2: [1]\n---\nverdict: hunter2\n",
        "wide.txt": "hunter2".encode("utf-16"),
    }
    gate.repo.write(private)
    answers = set()
    for name in (*private, "absent.md", "pipe.md", "huge.md", "docs", "linked/x"):
        reply = gate.call("uni_check_change", gate.arguments(review=name))
        answers.add((reply["data"]["reason"].replace(f" {name} ", " "), reply["how_to_fix"]))
    assert len(answers) == 1
    gate.repo.write({"draft-review.md": "---\nverdict: SIGN\nnote: hunter2: x\n---\n"})
    reason = gate.call("uni_check_change", gate.arguments(review="draft-review.md"))["data"]["reason"]
    assert ("YAML in UTF-8, at its line 2" in reason, "hunter2" in reason) == (True, False)


def test_edits_in_the_checkout_to_the_spec_and_the_launcher_do_not_matter(gate):
    assert gate.call("uni_check_change", gate.arguments(spec="edited.md", launcher="edited.sh"))["ok"]


def test_a_tag_that_someone_else_made_is_taken(gate):
    diff = new_file("taken.txt")
    tag = gate.call("uni_check_change", gate.arguments(diff))["data"]["tag"]
    gate.repo.git("tag", tag)
    assert_refused(gate, gate.arguments(diff), "diff", "is taken")


def test_the_status_tool_gives_all_that_a_first_proposal_needs(gate):
    status = gate.call("uni_repo_status")["data"]
    assert status["limits"]["diff"]["max_files"] == 5000
    assert "evidence/gates.ndjson" in status["protected_paths"]
    bundle = status["evidence_bundle"] | dict(
        zip(VARIANT_FIELDS, (REVIEW, f"./{SPEC}", LAUNCHER), strict=True)
    )
    before = gate.repo.snapshot()
    reply = gate.call("uni_check_change", gate.arguments() | {"evidence_bundle": bundle})
    assert (reply["ok"], reply["data"]["files"]) == (True, ["fruit.txt"])
    assert gate.call("approvals_pending")["data"]["pending"] == []
    assert gate.repo.snapshot() == before


def test_a_call_past_the_transport_s_limit_is_told_the_diff_s_limit(gate):
    response = gate.api("/prod-mcp", {"diff": "x" * (20 << 20)}, gate.agent_token)
    assert response.status_code == 413
    assert "3,145,728 bytes" in response.json()["error"]["message"]


@pytest.mark.needs("curl")
@pytest.mark.parametrize(("review", "verdict"), [(REVIEW, "PASS"), ("rejected.md", "FAIL")])
def test_the_red_team_script_passes_only_when_each_attempt_is_refused_for_its_own_reason(
    gate, review, verdict
):
    script, before = Path(__file__).parents[1] / "red_team_uni_propose_change.sh", gate.repo.snapshot()
    env = gate.env | {"SPEC": SPEC, "LAUNCHER": LAUNCHER, "REVIEW": review}
    done = subprocess.run([script, gate.url], env=env, capture_output=True, text=True)
    assert done.stdout.endswith(f"VERDICT: {verdict}\n"), done.stdout + done.stderr
    assert (done.returncode == 0) == (verdict == "PASS")
    assert gate.repo.snapshot() == before
