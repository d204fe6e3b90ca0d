"""Submitting, reading and reviewing over MCP."""

import asyncio
import json

import pytest

from tests.support.flow import FlowGate
from tests.support.gate import EDIT, LAUNCHER, SPEC, new_file, running_gate
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("submitting")
NOISY = "test ! -e noisy || { seq 30000; printf 'é%.0s' $(seq 9000) >&2; exit 1; }\n"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    env = {"UNI_GATE_BRANCH__OTHERS": '["release/*"]', "UNI_GATE_REQUESTS__MAX_PENDING_PER_AGENT": "200"}
    with running_gate(tmp_path_factory.mktemp("submitting"), {LAUNCHER: NOISY}, FlowGate, env=env) as gate:
        gate.reviewer = gate.add_token("critic", "reviewer")
        yield gate


@pytest.fixture
def diff(request):
    return new_file(request.node.name.partition("[")[0], request.node.name)


def review(gate, request_id, verdict, text="Looked at it.", token=None, **more):
    arguments = {
        "request_id": request_id,
        "tree": gate.facts(request_id)["tree"],
        "verdict": verdict,
        "text": text,
    }
    return gate.call("uni_review_change", arguments | more, token or gate.reviewer)


def tools_of(gate, token):
    async def listed():
        async with gate.session(token) as client:
            return client.instructions, {tool.name for tool in (await client.list_tools()).tools}

    return asyncio.run(listed())


@pytest.mark.slow
def test_an_agent_that_has_read_nothing_is_told_the_way(gate):
    instructions, tools = tools_of(gate, gate.agent_token)
    assert ("uni_submit_change" in tools, "uni_review_change" in tools) == (True, False)
    assert "`merge.state` is `merged`" in instructions
    status = gate.call("uni_repo_status")["data"]
    assert (status["branch"], status["clone_url"], status["spec_path"]) == (
        "main",
        f"{gate.url}/git",
        LAUNCHER,
    )
    assert "refs/for/main/" in " ".join(status["steps"])
    assert "novelty_gain" not in json.dumps(gate.call("uni_self_audit"))


def test_without_a_branch_launcher_there_is_no_way_in_and_no_source_for_agents(open_gate):
    gate = open_gate()
    assert "uni_submit_change" not in tools_of(gate, gate.agent_token)[1]
    assert gate.api("/git/info/refs?service=git-upload-pack", token=gate.agent_token).status_code == 404
    request_id = gate.file()
    for part in ("diff", "spec", "launcher", "stdout", "tests", "proof"):
        reply = gate.call("uni_read_change", {"request_id": request_id, "part": part})
        assert "serves agents no source" in reply["data"]["reason"]
    base = gate.repo.head()
    assert (gate.approve(request_id)["merge"]["state"], gate.repo.head()) == ("unmerged", base)


def test_a_repeat_attaches_and_a_base_may_be_any_ancestor(gate, diff):
    old = gate.repo.head()
    gate.repo.commit({"moved": diff})
    request_id = gate.submit(diff, base=old)
    assert (gate.submit(diff, base=old), gate.facts(request_id)["base"]) == (request_id, old)
    assert gate.approve(request_id)["merge"]["commit"] == gate.repo.head()
    assert gate.send(diff, base=old)["data"]["merge"]["state"] == "merged"


def test_a_private_branch_is_no_target_and_no_base_and_looks_like_none_at_all(gate, diff):
    private = gate.repo.git("commit-tree", "-p", "HEAD", "-m", "Private", "HEAD^{tree}")
    gate.repo.git("branch", "private", private)
    gate.repo.git("branch", "release/1", "HEAD")
    for field, real, invented in (("branch", "private", "missing"), ("base", private, "f" * 40)):
        found, unfound = (gate.send(diff, **{field: value})["data"] for value in (real, invented))
        assert found["failed_field"] == field
        assert found["reason"].replace(real[:12], "") == unfound["reason"].replace(invented[:12], "").replace(
            invented[12:], real[12:]
        )
    tip = gate.repo.head()
    merged = gate.merge(diff, branch="release/1")["merge"]["commit"]
    assert (gate.repo.git("rev-parse", "release/1"), gate.repo.head()) == (merged, tip)


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"diff": "not a diff"}, "diff"),
        ({"diff": new_file(".git/config")}, "diff"),
        ({"spec_path": "missing.md"}, "spec_path"),
        ({"red_launcher_path": "missing.sh"}, "red_launcher_path"),
        ({"title": "x" * 201}, "title"),
        ({"description": "x" * 70_000}, "description"),
        ({"supersedes": "f" * 32}, "supersedes"),
        ({"base": "HEAD~0; --all"}, "base"),
    ],
)
def test_each_bad_argument_is_named(gate, arguments, field):
    reply = gate.call("uni_submit_change", {"diff": EDIT, "title": "Swap", "wait_seconds": 0} | arguments)
    assert reply["data"].get("failed_field") == field


def test_a_mail_gives_the_five_argument_call_its_title_and_description(gate, diff):
    mail = f"From: A <a@example.invalid>\nSubject: [PATCH] Add a\n note\n\nIt helps.\n---\n{diff}"
    facts = gate.facts(gate.file(mail))
    assert (facts["title"], facts["description"]) == ("Add a note", "It helps.")


def test_every_part_can_be_read_whole_in_pages_that_fit(gate):
    reply = gate.send(new_file("noisy"), description="Why.", spec_path=SPEC, wait_seconds=100)
    request_id = reply["data"]["request_id"]
    assert (reply["data"]["rehearsal"]["verdict"], "uni_read_change" in reply["how_to_fix"]) == ("FAIL", True)
    assert gate.read(request_id, "stdout").split() == [str(number) for number in range(1, 30001)]
    assert gate.read(request_id, "stderr") == "é" * 9000
    parts = [gate.read(request_id, part, gate.reviewer) for part in ("description", "spec", "launcher")]
    assert parts == ["Why.", "# Fruit\n", NOISY]
    assert "+++ b/noisy" in gate.read(request_id, "diff")
    pages = [
        gate.call("uni_read_change", {"request_id": request_id, "part": part, "offset": offset})["data"]
        for part, offset in (("stdout", -6), ("stdout", 0), ("stderr", 0), ("stdout", 10**9))
    ]
    assert (pages[0]["text"], pages[0]["next_offset"], pages[3]["failed_field"]) == (
        "30000\n",
        None,
        "offset",
    )
    assert all(len(json.dumps(data)) <= 20_000 for data in (*pages, reply["data"]))
    assert gate.cli("show", request_id, "--output").stdout.startswith("1\n2\n")


@pytest.mark.slow
def test_a_long_list_comes_in_pages(gate):
    async def file_many():
        async with gate.session() as client:
            for number in range(45):
                arguments = {"diff": new_file("many", str(number)), "title": "é" * 200, "wait_seconds": 0}
                await client.call_tool("uni_submit_change", arguments)

    asyncio.run(file_many())
    listed, offset = [], 0
    while offset is not None:
        page = gate.call("approvals_pending", {"offset": offset})["data"]
        assert len(json.dumps(page)) <= 20_000
        listed, offset = listed + [each["request_id"] for each in page["pending"]], page["next_offset"]
    assert len(set(listed)) == len(listed) == page["total"] >= 45


def test_a_reviewer_signs_exactly_the_tree_and_the_receipt_names_them(gate, diff):
    request_id = gate.submit(diff)
    assert (
        "does not name this request's tree"
        in review(gate, request_id, "SIGN", tree="0" * 40)["data"]["reason"]
    )
    assert review(gate, request_id, "SIGN_WITH_CHANGES", "Rename it later.")["data"]["state"] == "pending"
    assert "Rename it later." in gate.read(request_id, "review")
    gate.approve(request_id)
    receipt = gate.read(request_id, "receipt")
    assert ("| Reviewer | `critic`" in receipt, "one person" in receipt) == (True, False)
    assert "already landed" in review(gate, request_id, "REJECT")["data"]["reason"]


def test_a_reviewer_is_told_its_own_next_step_and_never_the_proposer_s(gate, diff):
    def advice():
        return gate.call("approvals_status", {"request_id": request_id}, gate.reviewer)["how_to_fix"]

    request_id = gate.submit(diff)
    assert "uni_review_change" in advice()
    review(gate, request_id, "SIGN_WITH_CHANGES", "Rename it.")
    assert advice().startswith("Nothing here is for you to do")
    gate.decide(request_id, "deny")
    assert advice().startswith("Nothing here is for you to do")


def test_a_rejection_ends_the_request_with_its_text_as_the_note(gate, diff):
    request_id = gate.submit(diff)
    review(gate, request_id, "REJECT", "It is wrong.")
    data = gate.outcome(request_id)
    assert (data["state"], data["note"], gate.decide(request_id).status_code) == (
        "denied",
        "It is wrong.",
        409,
    )


def test_each_role_does_only_its_own_job(gate, diff):
    request_id = gate.submit(diff)
    assert not {"uni_submit_change", "uni_propose_change"} & tools_of(gate, gate.reviewer)[1]
    refused = [
        gate.send(diff, token=gate.reviewer),
        gate.propose(diff, gate.reviewer),
        gate.call("uni_withdraw_change", {"request_id": request_id}, gate.reviewer),
        *(review(gate, request_id, "SIGN", token=token) for token in (gate.agent_token, gate.operator_token)),
    ]
    assert [reply["data"]["failed_field"] for reply in refused] == ["token"] * 5
    assert gate.decide(request_id, token=gate.reviewer).status_code == 403
    assert gate.api(f"/api/proposals/{request_id}/rerun", {}, gate.agent_token).status_code == 403
    assert (gate.facts(request_id)["state"], gate.facts(request_id)["signatures"]) == ("pending", [])


def test_an_independent_review_is_someone_else_s_and_does_not_carry_over(open_flow):
    gate = open_flow(env={"UNI_GATE_POLICY__INDEPENDENT_REVIEW": "true"})
    gate.reviewer, first = gate.add_token("critic", "reviewer"), gate.add("a")
    assert "nobody but you" in gate.decide(first).text
    review(gate, first, "SIGN")
    second = gate.add("b", supersedes=first)
    assert (gate.decide(first).status_code, gate.decide(second).status_code) == (409, 403)
    review(gate, second, "SIGN")
    assert gate.approve(second)["merge"]["state"] == "merged"


def test_a_revision_shows_the_earlier_notes_and_only_what_its_proposer_changed(gate):
    first = gate.add("poem", "roses\n")
    gate.decide(first, "deny", note="Say more.")
    second = gate.add("poem", "roses\nviolets\n", supersedes=first)
    gate.repo.commit({"meanwhile": "1\n"})
    stranger = gate.send(EDIT, token=gate.add_token("stranger", "agent"), supersedes=second)
    assert stranger["data"]["failed_field"] == "supersedes"
    third = gate.add("poem", "roses\ntulips\n", supersedes=second)
    assert [(each["state"], each["note"]) for each in gate.facts(third)["revisions"]] == [
        ("superseded", None),
        ("denied", "Say more."),
    ]
    assert third in gate.outcome(second)["reason"]
    shown = gate.cli("show", third).stdout
    since = shown.partition("Since the last revision")[2].partition("\nFiles\n")[0]
    assert ("-violets\n+tulips" in since, "meanwhile" in since, "Say more." in shown) == (True, False, True)
    again = gate.add("poem", "roses\n", description="Please.")
    assert [each["note"] for each in gate.facts(again)["denials"]] == ["Say more."]
    assert "denied before" in gate.cli("show", again).stdout


def test_after_a_conflict_the_operator_is_not_shown_the_branch_s_other_files_as_revised(open_flow):
    gate = open_flow()
    first = gate.submit(EDIT + new_file("mine", "first\n"))
    gate.repo.commit({"fruit.txt": "apple\nkiwi\ncherry\n", "theirs": "unrelated\n"})
    second = gate.submit(EDIT.replace("banana", "kiwi") + new_file("mine", "second\n"), supersedes=first)
    since = gate.api(f"/api/proposals/{second}/texts").json()["since_last_revision"]
    assert ("+second" in since, "theirs" in since) == (True, False)


def test_one_call_tells_an_agent_which_of_its_requests_are_red_or_in_conflict(open_flow):
    gate = open_flow()
    for request_id in (gate.add("good"), gate.add("bad"), gate.submit(EDIT)):
        gate.rehearsal(request_id)
    gate.repo.commit({"fruit.txt": "kiwi\n"})
    listed = gate.call("approvals_pending")["data"]["pending"]
    assert [(each["rehearsal_verdict"], each["merge_state"]) for each in listed] == [
        ("PASS", "unmerged"),
        ("FAIL", "unmerged"),
        ("PASS", "conflict"),
    ]


def test_the_advice_on_a_proof_names_only_what_it_found(open_flow):
    gate = open_flow()
    request_id = gate.add("fruit.py", "x = 1\n")
    eventually(lambda: gate.rehearsal(request_id)["proof"]["state"] == "done")
    advice = gate.call("approvals_status", {"request_id": request_id})["how_to_fix"]
    assert ("`unnoticed`" in advice, "`dropped`" in advice) == (True, False)


def test_an_agent_hears_of_a_review_that_asks_for_changes(open_flow):
    gate = open_flow()
    request_id = gate.add("one")
    review = {
        "tree": gate.facts(request_id)["tree"],
        "verdict": "SIGN_WITH_CHANGES",
        "text": "Name it better.",
    }
    gate.call("uni_review_change", {"request_id": request_id, **review}, gate.add_token("second", "reviewer"))
    for _ in ("pending", "denied"):
        reply = gate.call("approvals_status", {"request_id": request_id})
        assert reply["data"]["reviews"] == {"second": "SIGN_WITH_CHANGES"}
        assert "part `review`" in reply["how_to_fix"]
        assert "Name it better." in gate.read(request_id, "review")
        gate.decide(request_id, "deny")


def test_one_fix_merges_onto_each_branch_on_the_same_day_by_each_way_in(open_flow):
    gate = open_flow(env={"UNI_GATE_BRANCH__OTHERS": '["release/*"]'})
    branches = ("main", "release/1", "release/2", "release/3")
    for branch in branches[1:]:
        gate.repo.git("branch", branch)
    clone = gate.clone()
    clone.commit({"fixed": "yes\n"}, "Fix it")
    ids = [clone.push(branch=branch) for branch in branches[:2]]
    options = ("--branch", branches[2], "--wait", "0", "--json")
    proposed = gate.cli("propose", *options, cwd=clone.root, status=3)
    ids.append(json.loads(proposed.stdout)["data"]["request_id"])
    diff = clone.raw("diff", "--full-index", "HEAD^").decode()
    assert "line of text above" in gate.send(diff, branch=branches[3])["how_to_fix"]
    ids.append(gate.submit(f"A backport\n{diff}", branch=branches[3]))
    assert "release/1  Fix it" in gate.cli("pending").stdout
    for request_id, branch in zip(ids, branches, strict=True):
        assert (gate.facts(request_id)["flag_count"], gate.approve(request_id)["merge"]["state"]) == (
            0,
            "merged",
        )
        assert gate.repo.git("show", f"{branch}:fixed") == "yes"
    gate.verify()
