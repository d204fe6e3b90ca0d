"""From one approval to the branch."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import altered_server
from tests.support.flow import BY_HAND, PICKY
from tests.support.gate import EDIT, LAUNCHER, new_file
from tests.support.sandboxes import MANY_FILES, processes_with, unique_sleep
from tests.support.waiting import eventually

PAUSED = "merging.trials.Trials.tested"


def queue_at_once(gate, ids):
    """The operator's own edit holds the first merge up, until all are queued."""
    (gate.repo.root / ".git/index.lock").touch()
    for request_id in ids:
        gate.decide(request_id).raise_for_status()
    for request_id in ids:
        eventually(lambda request_id=request_id: gate.facts(request_id)["state"] == "landed")
    (gate.repo.root / ".git/index.lock").unlink()
    return [gate.outcome(request_id)["merge"] for request_id in ids]


@pytest.mark.parametrize("bare", [False, True])
def test_one_approval_puts_one_signed_commit_on_the_branch(open_flow, bare):
    gate = open_flow(bare=bare)
    repo, base = gate.repo, gate.repo.head()
    made = gate.cli("token", "add", "ann", "--role", "agent", "--email", "ann@example.invalid", "--json")
    request_id = gate.submit(
        EDIT, "Swap a fruit", json.loads(made.stdout)["token"], description="It is ripe."
    )
    assert "merged onto main" in gate.cli("approve", request_id, "--yes").stdout
    reply = gate.call("approvals_status", {"request_id": request_id})
    assert (reply["ok"], reply["data"]["merge"]["commit"]) == (True, repo.head())
    assert repo.git("log", "--format=%an <%ae>%n%s%n%b", f"{base}..").splitlines() == [
        "ann <ann@example.invalid>",
        "Swap a fruit",
        "It is ripe.",
        "",
        "LabTeamReview: refs/uni/evidence:review.md",
        f"Uni-Landing: {reply['data']['tag']}",
    ]
    assert repo.git("diff", "--name-only", base, "HEAD") == "fruit.txt"
    if not bare:
        assert ("blueberry" in repo.read("fruit.txt"), repo.git("status", "--porcelain", "--ignored")) == (
            True,
            "",
        )
    merge = gate.signed()
    assert (merge.branch, merge.old_tip, merge.new_tip) == ("main", base, repo.head())
    assert [(run.tree, run.verdict) for run in merge.runs] == [(repo.git("rev-parse", "HEAD^{tree}"), "PASS")]
    assert gate.verify_branch()["branch"]["checked"] == 1
    assert "merged" in gate.cli("log").stdout
    assert "one person did both" in gate.cli("show", request_id, "--receipt").stdout
    assert "ripe" not in gate.published()
    repo.git("fsck", "--strict")


@pytest.mark.slow
def test_in_a_batch_a_clash_and_a_conflict_stop_only_the_later_change(open_flow):
    gate = open_flow()
    base = gate.repo.head()
    ids = [gate.add(name) for name in ("one", "left", "two", "right", "three")]
    ids += [gate.submit(EDIT.replace("blueberry", fruit), fruit) for fruit in ("kiwi", "lime")]
    ids += [gate.add("bad"), gate.add("four")]
    merges = queue_at_once(gate, ids)
    states = ["merged"] * 3 + ["failed", "merged", "merged", "conflict", "unmerged", "merged"]
    assert [merge["state"] for merge in merges] == states
    assert gate.subjects(base) == ["Add one", "Add left", "Add two", "Add three", "kiwi", "Add four"]
    assert (merges[6]["paths"], "no good" in merges[3]["output_tail"]) == (["fruit.txt"], True)
    assert gate.read(ids[3], "stderr") == "no good\n"
    failed = gate.call("approvals_status", {"request_id": ids[3]})
    assert (failed["ok"], "not merged" in failed["how_to_fix"]) == (False, True)
    report = gate.verify_branch()
    assert (report["branch"]["checked"], len(report["other_entries"]) < 6) == (6, True)
    families = text_string_to_metric_families(gate.api("/metrics").text)
    counts = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    assert [counts["uni_gate_merges_total", state] for state in ("merged", "failed", "conflict")] == [6, 1, 1]
    assert counts["uni_gate_queued_merges",] == 0


@pytest.mark.parametrize("kind", ["bwrap"])
def test_a_failure_on_an_overlay_guides_the_search_but_rejects_no_change(open_flow, overlays):
    only_plain = 'test ! -e left -o ! -e right || test "$(stat -f -c %T .)" = tmpfs\n'
    gate = open_flow(MANY_FILES | {LAUNCHER: only_plain})
    merges = queue_at_once(gate, [gate.add(name) for name in ("one", "left", "right")])
    assert [merge["state"] for merge in merges] == ["merged"] * 3
    assert [(run.verdict, run.decides) for run in gate.signed().runs] == [("FAIL", False), ("PASS", True)]
    gate.verify_branch()


def test_a_change_s_own_launcher_does_not_spare_it_the_branch_s(open_flow):
    gate = open_flow({"lax.sh": "true\n", "strict.sh": "test ! -e later\n"})
    data = gate.approve(gate.add("bad", red_launcher_path="lax.sh"))
    assert (data["verdict"], data["merge"]["state"]) == ("PASS", "failed")
    strict = gate.add("earlier", red_launcher_path="strict.sh")
    gate.merge(new_file("later"))
    assert "strict.sh gave FAIL" in gate.approve(strict)["merge"]["reason"]


def test_a_slow_landing_strands_no_other(open_flow):
    nap = unique_sleep()
    gate = open_flow(
        {LAUNCHER: f"test ! -e slow || sleep {nap}\n"},
        env={"UNI_GATE_SANDBOX__PARALLEL": "2", "UNI_GATE_BRANCH__REHEARSE": "false"},
    )
    slow = gate.add("slow")
    gate.decide(slow)
    eventually(lambda: processes_with(nap))
    gate.merge(new_file("quick"))
    assert gate.facts(slow)["state"] == "landing"
    gate.kill()


def test_a_change_that_hangs_on_the_tip_fails_and_the_rest_merge(open_flow):
    gate = open_flow(
        {LAUNCHER: "! test -e left -a -e right || sleep 100\n"},
        env={"UNI_GATE_LAUNCHER__TIMEOUT_SECONDS": "2"},
    )
    merges = queue_at_once(gate, [gate.add(name) for name in ("left", "right", "last")])
    assert [merge["state"] for merge in merges] == ["merged", "failed", "merged"]


@pytest.mark.parametrize("moment", [PAUSED, "recording.branch_move.BranchMove.require_clear_way"])
@pytest.mark.parametrize("bare", [False, True])
def test_what_someone_else_commits_meanwhile_is_kept_and_tested_too(open_flow, tmp_path, moment, bare):
    gate, hold = open_flow(bare=bare), tmp_path / "hold"
    gate.stop()
    gate.start(altered_server.waiting_after(moment, hold))
    theirs = gate.clone() if bare else gate.repo
    for name, added, state in (("calm", "one", "merged"), ("left", "right", "failed")):
        hold.touch()
        gate.decide(request_id := gate.add(added))
        eventually(hold.read_text)
        if bare:
            theirs.git("pull", "-q")
        commit = theirs.commit({name: "by hand\n"})
        if bare:
            theirs.git("push", "-q", gate.repo.root, "main")
        hold.unlink()
        assert gate.outcome(request_id)["merge"]["state"] == state
        assert gate.repo.git("rev-parse", "HEAD~" if state == "merged" else "HEAD") == commit
    assert bare or gate.repo.git("status", "--porcelain") == ""
    gate.verify()


def test_a_pending_request_shows_a_conflict_as_soon_as_the_branch_moves(open_flow):
    gate = open_flow()
    request_id = gate.submit(EDIT)
    assert gate.facts(request_id)["merge"]["state"] == "unmerged"
    threading.Timer(0.5, gate.repo.commit, [{"fruit.txt": "apple\nmango\ncherry\n"}]).start()
    reply = gate.call("approvals_status", {"request_id": request_id, "wait_seconds": 100})
    assert (reply["data"]["state"], reply["data"]["merge"]["paths"]) == ("pending", ["fruit.txt"])
    assert "Fetch main" in reply["how_to_fix"]
    assert "conflict" in gate.cli("pending").stdout
    data = gate.approve(request_id)
    assert (data["state"], data["merge"]["state"]) == ("landed", "conflict")


def test_a_fail_that_would_pass_now_merges_only_when_an_operator_asks_and_shows_both_runs(
    open_flow, tmp_path
):
    (tmp_path / "repo/switch").mkdir(parents=True)
    gate = open_flow(
        {LAUNCHER: "test -e switch/on\n", ".gitignore": "switch\n"},
        env={"UNI_GATE_LAUNCHER__READ_ONLY": '[{"source": "switch", "target": "switch"}]'},
    )
    base, data = gate.repo.head(), gate.approve(gate.submit(EDIT))
    assert (data["verdict"], data["merge"]["state"]) == ("FAIL", "unmerged")
    assert "failed" in gate.cli("merge", data["request_id"], status=1).stdout
    gate.repo.write({"switch/on": ""})
    assert f"uni-gate merge {data['request_id'][:8]}" in gate.send(EDIT, "Once more")["how_to_fix"]
    for token in (gate.agent_token, gate.add_token("critic", "reviewer")):
        assert gate.api(f"/api/proposals/{data['request_id']}/merge", {}, token).status_code == 403
    assert gate.repo.head() == base
    gate.cli("merge", data["tag"])
    merge = gate.signed()
    assert [(run.verdict, run.decides) for run in merge.runs] == [
        ("FAIL", False),
        ("FAIL", False),
        ("PASS", True),
    ]
    assert (merge.changes[0].asked_by, merge.forced, merge.old_tip) == ("operator", False, base)
    gate.verify_branch()


def test_a_second_maintainer_needs_only_the_address_and_a_token(open_flow, tmp_path):
    gate = open_flow(env=BY_HAND)
    request_id, elsewhere = gate.submit(EDIT), tmp_path / "elsewhere"
    elsewhere.mkdir()
    env = {"UNI_GATE_STATE": str(elsewhere / "none"), "UNI_GATE_URL": gate.url}
    env["UNI_GATE_OPERATOR_TOKEN"] = gate.add_token("second", "operator")
    assert (
        "Only a request that has landed"
        in gate.cli("merge", request_id, cwd=elsewhere, env=env, status=1).stderr
    )
    assert "not on main" in gate.cli("approve", request_id, "--yes", cwd=elsewhere, env=env).stdout
    assert "`landed` is not merged" in gate.outcome(request_id)["next_step"]
    for _ in range(2):
        assert "merged onto main" in gate.cli("merge", request_id, cwd=elsewhere, env=env).stdout
    assert (gate.signed().changes[0].asked_by, gate.repo.git("rev-list", "--count", "HEAD")) == (
        "second",
        "2",
    )


def test_no_diff_may_touch_the_branch_s_launcher(open_flow):
    gate = open_flow({"other.sh": "true\n"})
    gutted = "".join(f"-{line}\n" for line in PICKY.splitlines())
    reply = gate.send(
        f"--- a/{LAUNCHER}\n+++ b/{LAUNCHER}\n@@ -1,2 +1 @@\n{gutted}+true\n", red_launcher_path="other.sh"
    )
    assert (reply["data"]["failed_field"], LAUNCHER in reply["data"]["reason"]) == ("diff", True)


def test_the_webhook_hears_how_each_merge_ends(open_flow):
    posts = queue.Queue()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            gate = open_flow(env={"UNI_GATE_WEBHOOK__URL": f"http://127.0.0.1:{server.server_port}/"})
            ids = [gate.add("left"), gate.add("right"), gate.add("left", "other")]
            for request_id in ids:
                gate.approve(request_id)
            gate.queue(ids[2])
            heard = [posts.get(timeout=60) for _ in range(11)]
        finally:
            server.shutdown()
    events = [[post["event"] for post in heard if post["request_id"] == each][2:] for each in ids]
    assert events == [["merged"], ["merge_failed"], ["conflict", "queued", "conflict"]]
    assert {post["commit"] for post in heard} == {None, gate.repo.head()}
