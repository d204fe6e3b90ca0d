"""Deciding when something goes wrong. The page must say truly whether a decision was recorded."""

import os
import signal
import subprocess
import uuid

import pytest
from playwright.sync_api import expect

from tests.console.rig import button, gate_beside, sign_in, visit
from tests.support.gate import UNI_GATE

pytestmark = [pytest.mark.slow, pytest.mark.needs("chromium"), pytest.mark.xdist_group("console_deciding")]
NOTE = "    Indented.\nA second line."


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with gate_beside(tmp_path_factory.mktemp("console")) as gate:
        yield gate


def ready(gate, **more):
    gate.rehearsal(request_id := gate.add(f"{uuid.uuid4().hex}.md", **more))
    return request_id


def begin_denial(page, gate, note=NOTE):
    request_id = visit(page, gate, ready(gate))
    button(page, "Deny…").click()
    page.get_by_label("Note for the agent").fill(note)
    return request_id


def hold_back_news(page):
    """Until the function that this returns is called, the page hears nothing."""
    held = []
    page.route("**/news?*", lambda route: held.append(route))
    while not held:  # A page asks one question at a time, so no earlier one is still under way.
        page.wait_for_timeout(50)
    return lambda: page.unroute("**/news?*")


def test_keys_clear_the_ready_requests_one_after_another(gate, page):
    for earlier in gate.api("/api/proposals?state=pending").json()["proposals"]:
        gate.decide(earlier["request_id"], "deny")
    first, _red, second = ready(gate), gate.add("bad"), ready(gate)
    page.keyboard.press("n")
    page.wait_for_url(f"**/{first}")
    page.keyboard.press("a")
    page.get_by_role("textbox").fill("Thank you.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#state")).to_contain_text("on main")
    expect(page.locator("#next")).to_be_focused()
    expect(page.locator("main")).not_to_contain_text("is still the tip")
    assert gate.outcome(first)["note"] == "Thank you."
    page.keyboard.press("n")
    page.wait_for_url(f"**/{second}")
    page.keyboard.press("d")
    page.keyboard.type("and do not")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#state")).to_contain_text("denied")
    assert gate.outcome(second)["note"] == "and do not"
    page.keyboard.press("n")
    page.wait_for_url(f"{gate.url}/")


def test_a_restart_gives_the_reason_and_keeps_the_note(gate, page):
    request_id = begin_denial(page, gate)
    gate.stop()
    gate.start()
    expect(page.locator("#why")).to_contain_text("when the gate restarts")
    expect(page.locator("#notice")).to_contain_text("nothing was decided")
    assert page.locator("#notice pre").text_content() == NOTE
    sign_in(page, page.url, gate.operator_token)
    button(page, "Deny…").click()
    button(page, "Deny").click()
    assert gate.outcome(request_id)["note"] == NOTE


def test_a_denial_sent_with_a_revoked_token_is_said_not_to_be_recorded(gate, tab):
    sign_in(tab, gate.url, gate.add_token("leaver", "operator"))
    request_id = begin_denial(tab, gate)
    hold_back_news(tab)
    gate.cli("token", "revoke", "leaver")
    button(tab, "Deny").click()
    expect(tab.locator("#why")).to_contain_text("Your token has been revoked.")
    expect(tab.locator("#notice")).to_contain_text("Your denial was not recorded.")
    assert (tab.locator("#notice pre").text_content(), gate.facts(request_id)["state"]) == (NOTE, "pending")


def test_an_approval_to_a_suspended_gate_cannot_be_cancelled_and_every_page_warns(gate, page):
    visit(page, gate, ready(gate))
    history = page.context.new_page()
    history.goto(f"{gate.url}/history")
    button(page, "Approve…").click()
    os.kill(gate.process.pid, signal.SIGSTOP)
    try:
        button(page, "Approve").click()
        expect(button(page, "Cancel")).to_be_disabled()
        for _ in range(3):
            page.keyboard.press("Escape")
        expect(page.locator("#approve .sending")).to_contain_text("will count if the gate wakes up")
        expect(page.locator("#approve")).to_be_visible()
        expect(history.locator("#trouble")).to_contain_text("The gate does not answer")
    finally:
        os.kill(gate.process.pid, signal.SIGCONT)
    expect(page.locator("#state")).to_contain_text("on main")
    for each in (page, history):
        expect(each.locator("#trouble:visible, #notice:visible")).to_have_count(0)


@pytest.mark.parametrize("is_sent", [True, False])
def test_a_denial_after_another_s_approval_leaves_a_lasting_notice(gate, page, is_sent):
    request_id, rival = begin_denial(page, gate), gate.add_token(f"rival-{is_sent}", "operator")
    let_through = hold_back_news(page)
    gate.decide(request_id, token=rival)
    if is_sent:
        button(page, "Deny").click()
        expect(page.locator("#notice")).to_be_visible()
    let_through()
    for _ in range(2):
        expect(page.locator("#state")).to_contain_text("on main")
        expect(page.locator("#notice")).to_contain_text("Your denial was not recorded")
        assert page.locator("#notice pre").text_content() == NOTE
        page.reload()
    button(page, "Dismiss").click()
    expect(page.locator("#notice")).to_be_hidden()


def test_a_long_note_is_refused_before_sending_and_one_that_fits_is_kept_whole(gate, page):
    request_id, posts = begin_denial(page, gate, "x" * 4538), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    button(page, "Deny").click()
    expect(page.locator("#deny .problem")).to_contain_text("4,538 characters, and 4,000 fit")
    assert (posts, len(page.get_by_label("Note for the agent").input_value())) == ([], 4538)
    longest = "  " + "\U0001f34e" * 3997 + "\n"
    page.get_by_label("Note for the agent").fill(longest)
    expect(page.locator("#deny .problem")).to_be_hidden()
    button(page, "Deny").click()
    expect(page.locator("#state")).to_contain_text("denied")
    assert gate.facts(request_id)["note"] == longest


def test_the_name_that_is_shown_decides(gate, tab):
    other = tab.context.new_page()
    other.goto(gate.url)
    sign_in(tab, gate.url, gate.add_token("first", "operator"))
    request_id = begin_denial(tab, gate)
    hold_back_news(tab)
    other.get_by_label("Operator token").fill(gate.add_token("second", "operator"))
    other.keyboard.press("Enter")
    expect(other.locator(".who")).to_have_text("second")
    expect(tab.locator(".who")).to_have_text("first")
    button(tab, "Deny").click()
    expect(tab.locator(".who")).to_have_text("second")
    expect(tab.locator("#notice")).to_contain_text(
        "was not recorded. This browser is now signed in as second."
    )
    assert gate.facts(request_id)["state"] == "pending"


def test_a_revoked_agent_s_open_requests_carry_a_warning_that_must_be_weighed(gate, page):
    request_id = visit(page, gate, ready(gate, token=gate.add_token("rogue", "agent")))
    button(page, "Approve…").click()
    expect(page.locator("#concerns")).to_be_hidden()
    gate.cli("token", "revoke", "rogue")
    expect(page.locator("#concerns")).to_contain_text("token has been revoked")
    expect(page.locator("#flags")).to_contain_text("token has been revoked")
    button(page, "Approve").click()
    expect(page.get_by_label("I have weighed this")).to_be_focused()
    page.goto(gate.url)
    expect(page.locator(f"#request-{request_id}")).to_contain_text("token revoked")
    assert "revoked" in gate.cli("pending").stdout and "revoked" in gate.cli("show", request_id).stdout


def test_the_command_to_check_a_landing_works_as_printed(gate, page):
    gate.approve(request_id := ready(gate))
    visit(page, gate, request_id)
    command = page.locator("#check").text_content().replace("uni-gate", " ".join(UNI_GATE), 1)
    done = subprocess.run(command, shell=True, cwd=gate.repo.root, capture_output=True, text=True)
    assert (done.returncode, "Verified" in done.stdout) == (0, True), done
