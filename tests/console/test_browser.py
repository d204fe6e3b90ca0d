"""The console in real Chromium, used as an operator uses it."""

import json
import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.console.rig import Beside, button, diff_of, sign_in, visit
from tests.support.gate import new_file, running_gate

pytestmark = [pytest.mark.needs("chromium"), pytest.mark.xdist_group("console_browser")]

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<script>&amp;"
FILES = {
    "runs/talk.sh": f"echo '{MARKUP}'\nuntil test -e /cues/seen; do sleep 0.1; done\necho finished\n",
    "runs/fail.sh": "echo broken >&2\nexit 1\n",
    "docs/specs/markup.md": f"{MARKUP}\n",
}


@pytest.fixture(scope="module")
def cues(tmp_path_factory):
    """A folder that launchers can see, so that one can wait for the test."""
    folder = tmp_path_factory.mktemp("cues")
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def gate(tmp_path_factory, cues):
    env = {"UNI_GATE_LAUNCHER__READ_ONLY": json.dumps([{"source": str(cues), "target": "/cues"}])}
    with running_gate(tmp_path_factory.mktemp("console"), FILES, env=env) as gate:
        yield Beside(gate)


def file_one(gate, **options):
    return gate.file(new_file(f"{uuid.uuid4().hex}.txt"), **options)


def assert_markup_is_text(page, *places):
    for place in places:
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert page.locator("main img, main script").count() == 0


def test_an_operator_sees_a_request_arrive_approves_it_watches_it_land_and_denies_another(gate, page, cues):
    diff = diff_of(gate.repo, {f"{MARKUP}.html": f"{MARKUP}\n"})
    first = gate.file(diff, launcher="runs/talk.sh", spec="docs/specs/markup.md")
    page.locator(f"#request-{first}").click()
    assert_markup_is_text(page, ".file-list", "#file-0 summary", "#file-0 .lines", "#spec")
    button(page, "Approve…").click()
    button(page, "Approve and run").click()

    running = page.locator("#progress", has_text="running the launcher")
    expect(running.locator(".output")).to_have_text(MARKUP)
    (cues / "seen").touch()
    expect(page.locator("#progress h2")).to_have_text("Landed with the verdict PASS")
    expect(button(page, "Approve…")).to_have_count(0)
    page.locator("#receipt summary").click()
    assert_markup_is_text(page, "#landing-stdout", "#receipt")
    expect(page.locator("#receipt")).to_contain_text(f"commit: {gate.outcome(first)['commit']}")

    page.get_by_role("link", name="Inbox").click()
    second = file_one(gate)
    page.locator(f"#request-{second}").click()
    button(page, "Deny…").click()
    page.get_by_label("Note for the agent").fill(MARKUP)
    button(page, "Deny").click()
    assert_markup_is_text(page, "blockquote")
    assert gate.outcome(second)["note"] == MARKUP

    page.get_by_role("link", name="History").click()
    expect(page.locator(f"#request-{first} .badge")).to_have_text("PASS")
    expect(page.locator(f"#request-{second} .badge")).to_have_text("denied")


@pytest.mark.slow
def test_a_link_from_another_site_works_through_sign_in_and_after_it(gate, tab):
    url = f"{gate.url}/requests/{file_one(gate)}"
    sign_in(tab, url, gate.operator_token)
    assert tab.url == url
    expect(button(tab, "Approve…")).to_be_visible()
    tab.route(
        "http://chat.example/",
        lambda route: route.fulfill(content_type="text/html", body=f"<a href={url}>go</a>"),
    )
    tab.goto("http://chat.example/")
    tab.get_by_text("go").click()
    expect(button(tab, "Approve…")).to_be_visible()


@pytest.mark.slow
def test_no_button_shows_before_the_script_that_makes_it_work(gate, page):
    def arrive_late(route):
        page.wait_for_timeout(1500)
        route.continue_()

    page.route("**/static/decision.js", arrive_late)
    page.goto(f"{gate.url}/requests/{file_one(gate)}", wait_until="commit")
    button(page, "Deny…").click()
    expect(page.get_by_label("Note for the agent")).to_be_visible(timeout=5000)


@pytest.mark.slow
def test_inbox_rows_stay_in_place_as_requests_come_and_go(gate, page):
    first, second = file_one(gate, launcher="runs/fail.sh"), file_one(gate)
    place = page.locator(f"#request-{second}").bounding_box()
    gate.approve(first)
    expect(page.locator(f"#request-{file_one(gate)}")).to_be_visible()
    expect(page.locator(f"#request-{first} .badge")).to_have_text("FAIL")
    assert page.locator(f"#request-{second}").bounding_box() == place


def test_the_keyboard_can_approve_but_a_repeated_key_cannot(gate, page):
    request_id = visit(page, gate, file_one(gate))
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    button(page, "Approve…").focus()
    for key in ["Enter"] * 4 + ["Space"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    expect(button(page, "Cancel")).to_be_focused()
    assert (posts, gate.facts(request_id)["state"]) == ([], "pending")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#state .badge")).to_have_text("PASS")
    page.keyboard.press("j")
    expect(page.locator("#receipt summary")).to_be_focused()


def test_flags_come_first_and_must_be_acknowledged(gate, page):
    files = {"a.txt": "plain\n", "z.py": "ok = 1 # \u202e\rok = 0\n", "tool": ("100755", "x\n")}
    request_id = visit(page, gate, gate.file(diff_of(gate.repo, files)))
    expect(page.locator(".file-list a")).to_have_text(["z.py", "tool", "a.txt"])
    expect(page.locator("#file-0 mark")).to_have_text(["<U+202E>", "<U+000D>"])
    expect(page.locator("#file-1 summary")).to_contain_text("executable")
    button(page, "Approve…").click()
    button(page, "Approve and run").click()
    expect(page.get_by_label("I have weighed this")).to_be_focused()
    assert gate.facts(request_id)["state"] == "pending"
    page.get_by_label("I have weighed this").check()
    button(page, "Approve and run").click()
    expect(page.locator("#state .badge")).to_have_text("PASS")


@pytest.mark.slow
def test_what_is_folded_is_counted_and_all_of_it_unfolds(gate, page):
    files = {f"many/{number:03}.txt": f"file {number}\n" for number in range(320)}
    files = {"long.txt": "".join(f"line {number}\n" for number in range(2000))} | files
    visit(page, gate, gate.file(diff_of(gate.repo, files)))
    folded = 2001 + 2 * 320 - page.locator(".diff > div").count()
    button(page, "Approve…").click()
    expect(page.locator("#concerns")).to_contain_text(f"Still folded: {folded:,} lines in 272 files.")
    page.keyboard.press("Escape")
    button(page, "21 more files List").click()
    expect(page.locator(".file-list a")).to_have_text(list(files))
    page.locator(".file-list").get_by_text("many/250.txt").click()
    expect(page.locator("#file-251")).to_be_in_viewport()
    button(page, "Unfold all").click()
    expect(page.locator(".fold")).to_have_count(0)
    assert page.locator(".diff .added code").all_text_contents() == "".join(files.values()).splitlines()
    expect(page.locator(".bar")).not_to_contain_text("folded")


@pytest.mark.slow
def test_a_request_that_ends_elsewhere_can_no_longer_be_approved_here(gate, page):
    request_id = visit(page, gate, file_one(gate))
    button(page, "Approve…").click()
    gate.call("uni_withdraw_change", {"request_id": request_id})
    expect(page.locator("#progress")).to_contain_text("The proposer withdrew it.")
    expect(page.locator("#approve, #deny, [data-opens]")).to_have_count(0)


@pytest.mark.slow
def test_the_page_notices_when_the_branch_moves(gate, page):
    visit(page, gate, file_one(gate))
    expect(page.locator("#grounds")).to_contain_text("is still the tip of main")
    gate.repo.commit({"elsewhere.txt": "1\n"})
    expect(page.locator("#grounds")).to_contain_text("main has moved 1 commit")


@pytest.mark.slow
def test_more_tabs_than_connections_all_stay_live_until_the_token_is_revoked(gate, tab):
    sign_in(tab, gate.url, gate.add_token("leaver", "operator"))
    tabs = [tab.context.new_page() for _ in range(7)]
    for each in tabs:
        each.goto(gate.url)
    request_id = file_one(gate)
    for each in tabs:
        expect(each.locator(f"#request-{request_id}")).to_be_visible()
    gate.cli("token", "revoke", "leaver")
    for each in tabs:
        expect(each.get_by_label("Operator token")).to_be_visible()


@pytest.mark.slow
def test_two_gates_on_one_host_keep_their_own_sessions_and_a_stopped_one_says_so(gate, page, tmp_path):
    with running_gate(tmp_path) as other:
        second = page.context.new_page()
        sign_in(second, other.url, other.operator_token)
        visit(page, gate, file_one(gate))
        button(page, "Deny…").click()
        button(page, "Deny").click()
        expect(page.locator("#state .badge")).to_have_text("denied")
        button(page, "Sign out").click()
        expect(page.get_by_label("Operator token")).to_be_visible()
        second.reload()
        expect(second).to_have_title(re.compile("Inbox"))
    expect(second.get_by_role("alert")).to_contain_text("does not answer")


@pytest.mark.slow
def test_nothing_hides_beyond_the_edge_of_a_phone(gate, page):
    request_id = gate.file(new_file(f"{'n' * 200}.py", f"a = 1{' ' * 400}; hidden()\n{'x' * 900}\n"))
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/history", f"/requests/{request_id}"):
        page.goto(gate.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".lines code").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
