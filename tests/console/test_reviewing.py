"""Reading a change, its results and its proof, in real Chromium."""

import struct
import zlib

import pytest
from playwright.sync_api import expect

from tests.console.rig import button, diff_of, gate_beside, visit
from tests.support.proving import CODE, PROJECT, SHOP, SHOP_TESTS, TESTS, submit_files, with_pytest
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.needs("chromium"), pytest.mark.xdist_group("console_reviewing")]

LONG = "".join(f"line {number}\n" for number in range(1, 201))
MANY = {f"old/{number}.md": "".join(f"{number} {line}\n" for line in range(20)) for number in range(260)}


def png(width):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head, pixels = struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0), zlib.compress(bytes(width + 1))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    files = PROJECT | MANY | {"long.md": LONG, "logo.png": png(3)}
    with gate_beside(tmp_path_factory.mktemp("console"), files, env=with_pytest(repeats=0)) as gate:
        yield gate


def test_the_inbox_sets_what_is_ready_apart_and_failed_tests_come_first_with_their_messages(gate, page):
    red = submit_files(gate, {CODE: SHOP.replace("sum(prices)", "'<b>'")}, "Break the total")
    green = submit_files(gate, {"NEWS.md": "All is well.\n"}, "Tell the news")
    expect(page.locator(f"#for-operator #request-{green}")).to_contain_text("PASS: 4 passed")
    row = page.locator(f"#for-agent #request-{red}")
    for words in ("Break the total", "FAIL: 1 failed", "1 flag"):
        expect(row).to_contain_text(words)
    row.click()
    expect(page.locator("#rehearsal > :nth-child(2) .failure")).to_contain_text("assert '<b>' == 6")
    button(page, "Approve…").click()
    expect(page.locator("#concerns")).to_contain_text("Its rehearsal gave FAIL.")
    page.keyboard.press("Escape")
    tree = gate.facts(red)["tree"]
    button(page, "Run again").click()
    eventually(lambda: gate.count_runs(tree) == 2)


def test_the_proof_arrives_by_itself_with_its_flag_on_top_and_its_unnoticed_hunk_marked(gate, page):
    code = SHOP.replace("sum(prices)", "sum(prices[1:])").replace(":02}", ":02d}")
    files = {CODE: code, TESTS: SHOP_TESTS.replace("== 6", "== 5")}
    visit(page, gate, submit_files(gate, files, description="Why it is needed."))
    expect(page.locator("#proof h2")).to_have_text(
        "Proof: 1 test turns green, 1 broken, 1 of 2 hunks unnoticed"
    )
    expect(page.locator("#flags li").first).to_contain_text("tests.test_shop::test_total")
    tops = [
        page.locator(f"#{each}").bounding_box()["y"]
        for each in ("flags", "description", "rehearsal", "proof", "reading")
    ]
    assert tops == sorted(tops)
    expect(page.locator(".hunk.unnoticed ~ .added")).to_have_text(
        [r'27    return f"{price // 100}.{price % 100:02d}"']
    )
    page.locator("#unnoticed a").click()
    expect(page.locator(".wanted")).to_contain_text(":02d")
    expect(page.locator(".wanted")).to_be_in_viewport()


def test_more_context_comes_on_demand_with_its_numbers_until_the_file_is_whole(gate, page):
    edited = LONG.replace("line 60\n", "sixty\nand more\n").replace("line 120\n", "")
    visit(page, gate, submit_files(gate, {"long.md": edited}))
    while page.locator(".context").count():
        rows = page.locator(".diff > div").count()
        page.locator(".context").first.click()
        expect(page.locator(".diff > div")).not_to_have_count(rows)
    for kinds, column, text in ((".same, .removed", 0, LONG), (".same, .added", 1, edited)):
        rows = page.locator(f"#file-0 .diff > :is({kinds})").evaluate_all(
            f"rows => rows.map(row => [row.children[{column}].textContent, row.children[2].textContent])"
        )
        assert rows == [[str(number), line] for number, line in enumerate(text.splitlines(), 1)]


def test_an_image_is_shown_before_and_after_and_a_drawing_stays_source(gate, page):
    drawing = '<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>\n'
    request_id = visit(page, gate, submit_files(gate, {"logo.png": png(5), "logo.svg": drawing}))
    page.locator(".images").scroll_into_view_if_needed()
    for side, width in enumerate((3, 5)):
        expect(page.locator("main img").nth(side)).to_have_js_property("naturalWidth", width)
    expect(page.locator("#file-1 .diff .added")).to_contain_text("<script>")
    assert page.request.get(f"{gate.url}/requests/{request_id}/files/1/image/new").status == 404


def test_a_note_on_a_line_reaches_the_agent_and_the_next_revision_shows_what_changed(gate, page):
    first = visit(page, gate, submit_files(gate, {"long.md": LONG.replace("line 9\n", "nine\n")}))
    page.locator("#file-0 .added i").last.click()
    page.keyboard.type("Spell it as a digit, and add nothing.")
    page.locator("#file-0 summary").focus()
    page.keyboard.press("c")
    page.keyboard.type("Keep this.")
    page.reload()
    expect(page.get_by_label("Note on long.md:9", exact=True)).to_have_value(
        "Spell it as a digit, and add nothing."
    )
    page.keyboard.press("d")
    page.keyboard.type("Nearly.")
    page.keyboard.press("Control+Enter")
    note = "Nearly.\n\nlong.md:9: Spell it as a digit, and add nothing.\nlong.md:9 (removed): Keep this."
    assert gate.outcome(first)["note"] == note
    visit(page, gate, submit_files(gate, {"long.md": LONG.replace("line 9\n", "9\n")}, supersedes=first))
    expect(page.locator("#revisions blockquote")).to_have_text(note)
    expect(page.locator("#revision :is(.file, .removed, .added) code")).to_have_text(
        ["long.md (modified)", "nine", "9"]
    )


def test_260_edited_renames_count_as_git_counts_them(gate, page):
    moved = {path.replace("old/", "new/x"): f"{text}one more\n" for path, text in MANY.items()}
    request_id = gate.submit(diff_of(gate.repo, dict.fromkeys(MANY) | moved))
    expect(page.locator(f"#request-{request_id}")).to_contain_text("260 files")
    visit(page, gate, request_id)
    expect(page.locator(".contents h2")).to_have_text("260 files +260 \u22120")


def test_a_renamed_test_has_one_flag_unless_it_stops_being_a_test(gate):
    def flags(path, text=SHOP_TESTS):
        request_id = submit_files(gate, {TESTS: None, path: text})
        return [flag["message"] for flag in gate.facts(request_id)["flags"] if flag["kind"] == "test"]

    assert flags("tests/test_store.py") == ["Renames a test."]
    assert flags("tests/test_store.py", f"{SHOP_TESTS}# More.\n") == ["Renames and changes a test."]
    assert flags("attic/shop.py") == ["Deletes a test."]


def test_a_flag_leads_to_its_line_inside_a_fold(gate, page):
    text = "".join(f"line {number}\n" for number in range(1, 2001)).replace("1900", "1900\u202e")
    visit(page, gate, submit_files(gate, {"big.md": text}))
    page.locator("#flags").get_by_text("big.md:1900").click()
    expect(page.locator(".wanted")).to_contain_text("line 1900<U+202E>")
    expect(page.locator(".wanted")).to_be_in_viewport()


def test_nothing_overflows_at_320_pixels_and_a_long_path_keeps_its_file_s_name(gate, page):
    path = f"{'deep/' * 30}needle.md"
    request_id = submit_files(gate, {path: "x\n", "tests/data.md": "x\n"}, f"Add {path}")
    page.set_viewport_size({"width": 320, "height": 640})
    for address in (
        "/",
        "/branch",
        "/history",
        f"/requests/{request_id}/output/rehearsal/stdout",
        "/nowhere",
    ):
        page.goto(gate.url + address)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, address
    expect(page.locator("#reason")).to_contain_text("nothing at this address")
    page.goto(f"{gate.url}/history")
    name = page.locator(f"#request-{request_id} strong span").last
    assert name.evaluate("e => [e.textContent, e.scrollWidth <= e.clientWidth]") == ["/needle.md", True]
    visit(page, gate, request_id)
    for decision in ("Approve…", "Deny…"):
        button(page, decision).click()
        assert page.locator("dialog[open]").evaluate(
            "e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= 320"
        )
        page.keyboard.press("Escape")
