import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from control_plane.record.verdict import judge
from control_plane.text import code_span, decode, one_line, quote_path, visible


@given(st.binary(min_size=1))
def test_a_quoted_path_is_one_visible_line_and_names_only_that_path(name):
    quoted = quote_path(decode(name))
    assert one_line(quoted) == quoted
    assert (codecs.escape_decode(quoted[1:-1].encode())[0] if quoted[0] == '"' else quoted.encode()) == name


@given(st.text("ab`|*_<>[]()!\n\x1b&;#", min_size=1))
def test_a_code_span_stays_text_in_one_table_cell(text):
    tokens = (
        MarkdownIt("commonmark").enable("table").parse(f"| a | b |\n|---|---|\n| {code_span(text)} | end |\n")
    )
    cell, last = [token.children for token in tokens if token.type == "inline"][2:]
    assert [(token.type, token.content) for token in cell] == [("code_inline", one_line(text))]
    assert last[0].content == "end"


def test_what_a_terminal_would_obey_is_spelled_out():
    assert visible("a\x1b[2J\u202e\r\t\n" + decode(b"\xff")) == "a<U+001B>[2J<U+202E><U+000D>\t\n<0xFF>"


@pytest.mark.parametrize(
    ("stdout", "verdict"),
    [
        (b"", "PASS"),
        (b"VERDICT: PASS\r\nverdict:pass.\n", "PASS"),
        (b"the VERDICT: FAIL is quoted\n", "PASS"),
        (b"Verdict: fail\nVERDICT: PASS\n", "FAIL"),
        (b"VERDICT: WITHHELD\nVERDICT: **FAIL**, twice", "FAIL"),
        (b"50%\r\x1b[31mVERDICT: \x1b[1mFAIL\x1b[0m\n", "FAIL"),
        (b"\xef\xbb\xbfVERDICT: FAIL\n", "FAIL"),
        (b"VERDICT: PASSABLE\n", "PARTIAL"),
        (b"VERDICT:\nPASS\n", "PARTIAL"),
        (b"VERDICT:\nVERDICT: FAIL\n", "FAIL"),
    ],
)
def test_what_a_launcher_prints_can_only_lower_its_verdict(stdout, verdict):
    assert judge(0, None, None, stdout).verdict == verdict
    assert judge(3, None, None, stdout).verdict == judge(0, "output", None, stdout).verdict == "FAIL"
