import codecs
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from control_plane.record.verdict import judge
from control_plane.text import code_span, decode, encode, one_line, quote_path, sha256, visible
from tests.support.writing import EMOJI, IGNORABLE, PROSE, SCRIPTS


@given(st.binary(min_size=1))
def test_a_quoted_path_is_one_printable_line_and_names_only_that_path(name):
    quoted = quote_path(decode(name))
    assert not re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", quoted)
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
    ("write", "digest"),
    [
        (quote_path, "bdfb2ee3b592a3acb0ad35189f2402f5190e4e3b4ffee7960ca3059f096c2b34"),
        (code_span, "68ccfe5eb417649fdd564215594d36c04edd1c41973a7d21f47b848686de7cde"),
    ],
)
def test_what_goes_into_signed_records_is_written_as_the_first_release_wrote_it(write, digest):
    points = [*range(0xD800), *range(0xDC80, 0xDD00), *range(0xE000, 0x110000)]
    assert sha256(encode(write("".join(map(chr, points))))) == digest


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("echo a\xa0# b; touch c", "echo a<U+00A0># b; touch c"),
        ("admin\ufe0f", "admin<U+FE0F>"),
        ("1\ufe0f #\ufe0f", "1<U+FE0F> #<U+FE0F>"),
        ("\u2764\ufe0f\ufe0f", "\u2764\ufe0f<U+FE0F>"),
        ("\U0001f600\U000e0100", "\U0001f600<U+E0100>"),
        ("\U0001f600\u200da\u200d\U0001f600", "\U0001f600<U+200D>a<U+200D>\U0001f600"),
        ("\U0001f3f4\U000e0067\U000e0062\U000e007f", "\U0001f3f4<U+E0067><U+E0062><U+E007F>"),
        ("a\u200cb\u2800\u3164\U0001d173", "a<U+200C>b<U+2800><U+3164><U+1D173>"),
        ("\u0645\u200c\u200c\u200c\u0645", f"\u0645{3 * '<U+200C>'}\u0645"),
        ("\u05d0\u202e\u05d1", "\u05d0<U+202E>\u05d1"),
        ("\u65e5\u3000# b", "\u65e5<U+3000># b"),
    ],
)
def test_what_a_reader_would_miss_is_spelled_out_in_code_and_in_prose(text, shown):
    assert visible(text) == shown
    assert visible(text, prose=True).count("<U+") >= 1


@given(st.lists(st.sampled_from([*EMOJI, *SCRIPTS, "a", " ", "\n", "1"])).map("".join))
def test_ordinary_emoji_and_scripts_are_left_alone_side_by_side(text):
    assert visible(text) == visible(text, prose=True) == text


@given(
    st.characters(categories=["Zs", "Zl", "Zp", "Cc"], exclude_characters=" \t\n")
    | st.sampled_from(IGNORABLE)
)
def test_no_blank_or_ignorable_character_hides_among_ascii(character):
    assert visible(f"a{character}b") == f"a<U+{ord(character):04X}>b"


@given(
    st.lists(st.sampled_from([*"".join(EMOJI + SCRIPTS + PROSE), *IGNORABLE, "\n"])).map("".join),
    st.booleans(),
)
def test_a_text_is_shown_alike_whole_and_line_by_line(text, prose):
    assert visible(text, prose=prose) == "\n".join(visible(line, prose=prose) for line in text.split("\n"))


def test_the_command_s_help_loads_no_unicode_tables():
    command = [sys.executable, "-X", "importtime", "-m", "control_plane", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "control_plane.text" in imported
    assert not {"regex", "confusable_homoglyphs"} & set(imported)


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
