"""What is on the branch and what is not, and finding a past request in the console, the API and `log`."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.console.rig import button, gate_beside, visit
from tests.support.flow import BY_HAND
from tests.support.gate import new_file

pytestmark = [pytest.mark.slow, pytest.mark.needs("chromium")]


@pytest.fixture
def gate(tmp_path):
    with gate_beside(tmp_path, env=BY_HAND) as gate:
        yield gate


def test_the_branch_s_page_follows_a_landing_from_stranded_through_the_queue_to_merged(gate, page):
    left, right, rival = gate.add("left"), gate.add("right"), gate.add("left", "another\n")
    gate.approve(left), gate.approve(right)
    page.get_by_role("link", name="Branch").click()
    gate.repo.write({"left": "an edit in the way\n"})
    button(page.locator(f"#stranded-{left}"), "Merge").click()
    expect(page.locator(f"#queue-{left} .acts")).to_contain_text("left")
    gate.repo.write({"left": None})
    expect(page.locator(f"#merged-{left}")).to_contain_text("on main")
    button(page.locator(f"#stranded-{right}"), "Merge").click()
    expect(page.locator(f"#stranded-{right}")).to_contain_text("merge failed")

    visit(page, gate, right)
    expect(page.locator("#merge-stderr")).to_contain_text("no good")
    gate.repo.commit({"left": None, "other": "so that the tree is new\n"})
    button(page, "Run again, and merge if it passes").click()
    expect(page.locator("#merge")).to_contain_text("It is on main")
    expect(page.locator("[data-posts]")).to_have_count(0)

    gate.repo.commit({"left": "by hand\n"})
    page.goto(gate.url)
    expect(page.locator(f"#for-agent #request-{rival}")).to_contain_text("conflict")


def test_each_filter_finds_the_same_requests_in_the_console_and_in_log(gate, page):
    tokens = {name: gate.add_token(name, "agent") for name in ("claude", "claude-2")}
    made = {
        "merged": gate.submit(new_file("src/Parser.py"), token=tokens["claude"]),
        "stranded": gate.submit(new_file("specs/claude-notes.md"), token=tokens["claude-2"]),
        "open": gate.submit(new_file("src/sub/my_Parser.py"), token=tokens["claude-2"]),
    }
    gate.approve(made["merged"]), gate.approve(made["stranded"])
    gate.cli("merge", made["merged"])
    days = [
        datetime.fromisoformat(gate.facts(each)["created_at"]).astimezone(UTC).date()
        for each in made.values()
    ]
    day = timedelta(days=1)
    for filters, expected in [
        ({"proposer": "claude"}, ["merged"]),
        ({"file": "Parser.py"}, ["merged"]),
        ({"file": "./src/"}, ["open", "merged"]),
        ({"search": "parser"}, ["open", "merged"]),
        ({"merge": "merged"}, ["merged"]),
        ({"merge": "unmerged", "proposer": "claude-2"}, ["open", "stranded"]),
        ({"since": days[0], "until": days[-1]}, ["open", "stranded", "merged"]),
        ({"since": days[-1] + day}, []),
        ({"until": days[0] - day}, []),
    ]:
        ids = [made[name] for name in expected]
        page.goto(f"{gate.url}/history")
        for name, value in filters.items():
            field = page.locator(f"[name={name}]")
            (field.select_option if name in ("proposer", "merge") else field.fill)(str(value))
        with page.expect_navigation():
            button(page, "Filter").click()
        assert page.locator(".row").evaluate_all("rows => rows.map(row => row.id.slice(8))") == ids, filters
        expect(page.locator("#count")).to_contain_text(f"{len(ids)} request")
        options = [f"--{name}={value}" for name, value in filters.items()]
        logged = json.loads(gate.cli("log", *options, "--limit=1", "--json").stdout)
        assert ([each["request_id"] for each in logged["proposals"]], logged["total"]) == (ids[:1], len(ids))
    page.goto(f"{gate.url}/history")
    expect(page.locator(".row time").first).to_have_text(re.compile(r"^\d{4}-\d\d-\d\d \d\d:\d\d$"))
    assert "since" in gate.cli("log", "--since", "yesterday", status=1).stderr
