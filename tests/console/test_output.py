"""A launcher's output: in colour, apart, whole, and still while it is being read."""

import html
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from control_plane.console.listing import Text, cut_piece, start_of_last_rows, start_of_line
from control_plane.console.terminal_colours import coloured_lines
from tests.console.rig import gate_beside, visit
from tests.support.gate import LAUNCHER
from tests.support.waiting import eventually

in_a_browser = pytest.mark.needs("chromium")
TALKER = r"""
if test -e slow; then
    seq 100
    for cue in first second; do until test -e /cues/$cue; do sleep 0.1; done; echo "after the $cue"; done
fi
test -e long || exit 0
seq -f "$(printf '\033[32mline\033[0m %%g')" 30000
echo '<b>warned</b>' >&2
exit 1
"""
texts = st.lists(st.sampled_from(["", "a", "x" * 150, "x" * 700]), min_size=1, max_size=12)


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "cues").mkdir(mode=0o755)
    folders = [{"source": str(tmp_path / "cues"), "target": "/cues"}]
    with gate_beside(
        tmp_path, {LAUNCHER: TALKER}, env={"UNI_GATE_LAUNCHER__READ_ONLY": json.dumps(folders)}
    ) as gate:
        yield gate


@in_a_browser
@pytest.mark.slow
def test_30_000_coloured_lines_can_be_searched_jumped_through_and_downloaded(gate, page):
    gate.rehearsal(request_id := gate.add("long"))
    visit(page, gate, request_id)
    expect(page.locator("#rehearsal-stderr pre")).to_have_text("<b>warned</b>")
    expect(page.locator("#rehearsal-stdout .c2").last).to_have_text("line")
    expect(page.locator("#rehearsal mark")).to_have_count(0)
    page.locator("#rehearsal-stdout").get_by_role("link", name="Open").click()
    expect(page.get_by_text("line 30000")).to_be_in_viewport()
    page.get_by_label("Search the output").fill("LINE 2900")
    page.keyboard.press("Enter")
    expect(page.locator("#hits a i")).to_have_text(["2900", *map(str, range(29000, 29010))])
    page.locator("#hits a").nth(1).click()
    expect(page.locator("#wanted code")).to_have_text("line 29000")
    expect(page.locator("#wanted")).to_be_in_viewport()
    page.get_by_role("link", name="Start").click()
    page.get_by_role("link", name="Later lines").click()
    expect(page.locator(".lines code").first).to_have_text("line 1001")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == gate.api(f"/api/proposals/{request_id}/output").json()[
        "stdout"
    ].replace("<U+001B>", "\x1b")


@in_a_browser
@pytest.mark.slow
def test_live_output_holds_still_under_a_selection_or_a_scroll_and_then_catches_up(gate, page):
    request_id = visit(page, gate, gate.add("slow"))
    output = page.locator("#live-stdout .output")
    expect(output).to_contain_text("100")
    assert page.locator("#proof-pending").get_attribute("hidden") is None

    def cue(name):
        """Returns once the page has been told, and has asked again."""
        with page.expect_response(
            lambda answer: answer.status == 200 and f"after the {name}" in answer.text()
        ):
            page.evaluate("0")  # By its end the browser is listening.
            (gate.folder / "cues" / name).touch()
        with page.expect_request("**/news?*"):
            pass

    output.evaluate(
        "e => getSelection().setBaseAndExtent(e.firstChild.firstChild, 0, e.firstChild.firstChild, 3)"
    )
    cue("first")
    assert page.evaluate("getSelection().toString()") == "1\n2"
    page.evaluate("getSelection().removeAllRanges()")
    expect(output).to_contain_text("after the first")

    output.evaluate("e => e.scrollTop = -500")
    cue("second")
    eventually(lambda: gate.facts(request_id)["rehearsal"]["state"] == "done")
    expect(page.locator("#state")).to_have_attribute("data-waits-for", "operator")
    assert output.evaluate("e => e.scrollTop") == -500
    output.evaluate("e => e.scrollTop = 0")
    expect(page.locator("#rehearsal-stdout")).to_contain_text("after the second")
    expect(page.locator("#proof-pending")).to_have_attribute("hidden", "")


def test_only_colours_are_obeyed_so_that_no_text_can_hide():
    lines = ["\x1b[1;31m<a>", "still\x1b[m\x1b[K plain", "\x1b[8;40;38;5;46mseen\rtoo\x1b[2A"]
    assert list(coloured_lines(lines)) == [
        '<span class="c1 bold">&lt;a&gt;</span>',
        '<span class="c1 bold">still</span> plain',
        '<span class="c2">seen<mark>&lt;U+000D&gt;</mark>too<mark>&lt;U+001B&gt;</mark>[2A</span>',
    ]


@given(st.lists(st.tuples(st.lists(st.integers(0, 300), max_size=6), st.text("a<&m[;"))))
def test_any_colour_code_leaves_the_text_as_it_is(parts):
    line = "".join(f"\x1b[{';'.join(map(str, codes))}m{text}" for codes, text in parts)
    (shown,) = coloured_lines([line])
    assert html.unescape(re.sub("<[^>]*>", "", shown)) == "".join(text for _, text in parts)


@given(texts, st.data())
def test_a_window_holds_the_line_or_the_end_that_it_was_opened_for(lines, data):
    text = Text("", "", "\n".join(lines) + "\n")
    number = data.draw(st.integers(1, len(lines)))
    assert number in [row.new for row in cut_piece(text, start_of_line(text, number, 2, 16), 16).rows]
    assert cut_piece(text, start_of_last_rows(text, len(text.body), 5), 5).end == len(text.body)
