"""A revised change, from its red rehearsal to the branch, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.console.rig import Beside, chromium, sign_in
from tests.support.gate import new_file

pytestmark = [pytest.mark.slow, pytest.mark.needs("chromium")]
MARKUP = "<img src=x onerror=alert(1)>"


def test_the_operator_sees_the_rehearsal_the_revision_the_conflict_and_the_merge(open_flow):
    gate = Beside(open_flow())
    first = gate.submit(new_file("bad"), MARKUP, description=f"Because {MARKUP}")
    with chromium() as browser:
        page = browser.new_page()
        sign_in(page, gate.url, gate.operator_token)
        page.get_by_text(MARKUP).click()
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.locator("#description")).to_have_text(f"Because {MARKUP}")
        expect(page.locator("#rehearsal")).to_contain_text("Rehearsal: FAIL")
        expect(page.locator("#rehearsal")).to_contain_text("no good")
        gate.decide(first, "deny", note=f"Not {MARKUP}")

        second, rival = gate.add("good", supersedes=first), gate.add("good", "rival\n")
        page.goto(f"{gate.url}/requests/{second}")
        expect(page.locator("#revisions")).to_contain_text(f"Not {MARKUP}")
        expect(page.locator("#rehearsal")).to_contain_text("Rehearsal: PASS")
        assert page.locator("main img").count() == 0
        page.get_by_role("button", name="Approve…").click()
        expect(page.locator("#approve")).to_contain_text("A PASS is then merged onto main")
        expect(page.locator("#approve")).to_contain_text("so you sign that too")
        page.get_by_role("button", name="Approve", exact=True).click()
        expect(page.locator("#merge")).to_contain_text("It is on main")
        expect(page.locator("#progress")).not_to_contain_text("Take it onto")

        page.goto(f"{gate.url}/requests/{rival}")
        expect(page.locator("#merge")).to_contain_text("It conflicts with main in good")
