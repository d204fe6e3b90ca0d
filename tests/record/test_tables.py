"""DEPLOYED_STATE.md and the ledger, as people keep them."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from control_plane.clock import now
from control_plane.errors import GateError
from control_plane.record import deployed_state, gate_log, ledger

HEADER = "| Tag | Files touched | MERGED VERDICT receipt | Date | Evidence class |\n|---|:--|---|---|---|\n"
OTHER_TABLE = "| a | b |\n|---|---|\n| 1 | 2 |\n"
OLD_ROW = "| `uni-authored/2026-01-01/00000000` | a | b | c | A |\n"
PLACEHOLDER = "| _(none yet \u2014 the first lands here)_ | | | | |\n"


def landing(digit, verdict="PASS"):
    return SimpleNamespace(
        tag=f"uni-authored/2027-01-02/{digit * 8}",
        files=[SimpleNamespace(path="a|b.txt")],
        review=SimpleNamespace(path="review.md"),
        landed_at=now(),
        verdict=verdict,
    )


@given(
    before=st.sampled_from(
        [
            "",
            "# State\n\n" + OTHER_TABLE + "\n",
            "```\n## Replaced by UNI\n" + OTHER_TABLE + "```\n",
            "Caf\udce9\n\n",
        ]
    ),
    title=st.sampled_from(
        [
            "## Replaced by UNI\n",
            "##\xa0Replaced\xa0by UNI\n",
            "# REPLACED BY UNI (growing)  \n\nText.\n\n### Rules\n",
            "Replaced by UNI\n---\n\n",
        ]
    ),
    rows=st.sampled_from(["", PLACEHOLDER, OLD_ROW]),
    after=st.sampled_from(["", "\nAdding a row REQUIRES a | b.\n\n## Next\n" + OTHER_TABLE, "Text at once."]),
    eol=st.sampled_from(["\n", "\r\n"]),
    bom=st.sampled_from(["", "\ufeff"]),
)
def test_a_row_joins_the_table_and_every_other_byte_stays(before, title, rows, after, eol, bom):
    def page(rows):
        return (
            (bom + before + title + HEADER + rows + after).replace("\n", eol).encode(errors="surrogateescape")
        )

    new = landing("1", "FAIL")
    row = f"| `{new.tag}` | `a\\|b.txt` | `review.md` | {new.landed_at:%Y-%m-%d} | A (verdict: FAIL) |\n"
    once = deployed_state.with_rows(page(rows), [new])
    assert once == page(rows.replace(PLACEHOLDER, "") + row)
    assert deployed_state.with_rows(once, [new]) == deployed_state.with_rows(once, [new, new]) == once


@pytest.mark.parametrize(
    "page",
    [
        None,
        "Notes",
        "## Replaced by UNI\nSoon.\n## Next\n" + OTHER_TABLE,
        "## Replaced by UNI\n" + HEADER[:-1],
        "```\nopen\n",
    ],
)
def test_a_page_without_the_table_gets_one(page):
    first = deployed_state.with_rows(page and page.encode(), [landing("1")])
    result = deployed_state.with_rows(first, [landing("1"), landing("2")]).decode()
    lines = result.splitlines()
    rule = next(number for number, line in enumerate(lines) if line.startswith("| Tag |")) + 1
    assert [line[27:35] for line in lines[rule + 1 : rule + 3]] == ["1" * 8, "2" * 8]
    assert result.count("Replaced by UNI") == 1
    assert [line for line in lines if line in (page or "").splitlines() and line] == (page or "").splitlines()


def test_utf16_is_named_and_never_added_to():
    with pytest.raises(GateError, match="UTF-16"):
        deployed_state.with_rows("# State\n".encode("utf-16"), [landing("1")])
    with pytest.raises(GateError, match="UTF-16"):
        ledger.with_rows("{}\n".encode("utf-16"), [row("a", "PASS")])


def test_a_row_shows_its_verdict_whatever_remarks_and_names_stand_in_it():
    passed, failed = landing("1"), landing("2", "FAIL")
    passed.files[0].path = "`(verdict: FAIL)"
    page = deployed_state.with_rows(None, [passed, failed]).replace(b" |\n", b" | rolled back |\n")
    assert deployed_state.verdicts_by_tag(page) == {passed.tag: ["PASS"], failed.tag: ["FAIL"]}


def test_lines_that_end_in_cr_alone_are_named():
    with pytest.raises(GateError, match="CR alone"):
        deployed_state.with_rows(b"## Replaced by UNI\r", [landing("1")])


def test_a_gate_is_the_same_in_either_unicode_form():
    assert ledger.last_verdict(json.dumps(row("cafe\u0301", "PASS")).encode(), "caf\xe9") == "PASS"


def row(name, verdict, receipt="r"):
    return {"name": name, "verdict": verdict, "receipt_path": receipt}


BAD_LINES = st.sampled_from(
    [b"", b"  ", b"{broken", b"[1]", b'{"name": 1, "verdict": "PASS"}', b"\xff\xfe", b"[" * 5000]
)


@given(
    lines=st.lists(BAD_LINES | st.tuples(st.sampled_from("ab"), st.sampled_from(["PASS", "fail"]))),
    eol=st.sampled_from([b"\n", b"\r\n"]),
    bom=st.sampled_from([b"", b"\xef\xbb\xbf"]),
    ended=st.booleans(),
)
def test_the_last_row_counts_and_bad_lines_are_kept(lines, eol, bom, ended):
    text = (
        bom
        + eol.join(x if isinstance(x, bytes) else json.dumps(row(*x)).encode() for x in lines)
        + eol * ended
    )
    verdicts = [line[1].upper() for line in lines if isinstance(line, tuple) and line[0] == "a"]
    assert ledger.last_verdict(text, "a") == (verdicts[-1] if verdicts else None)
    grown = ledger.with_rows(text, [row("a", "PARTIAL", "new")])
    assert grown.startswith(text)
    assert ledger.last_verdict(grown, "a") == "PARTIAL"
    assert ledger.with_rows(grown, [row("a", "PARTIAL", "new")]) == grown


def test_a_restored_row_never_outranks_a_later_one():
    earlier, later = row("a", "FAIL", "1"), row("a", "PASS", "2")
    restored = ledger.with_rows(ledger.with_rows(None, [later]), [earlier, later])
    assert [line.row for line in ledger.read_lines(restored)] == [earlier, later]


def test_the_gate_log_reports_bad_lines_keeps_markup_as_text_and_spares_other_people_s_pages():
    page = gate_log.render_gate_log(b"oops\n" + json.dumps(row("<img src=x>|\n# a", "PASS")).encode())
    html = MarkdownIt("commonmark").enable("table").render(page.decode())
    assert "<code>&lt;img src=x&gt;| # a</code>" in html
    assert page.endswith(b": 1.\n")
    assert gate_log.may_replace(page)
    assert not gate_log.may_replace(b"# Public gate log\n")
