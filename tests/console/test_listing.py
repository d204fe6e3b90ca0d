"""Splitting, cutting and painting never change or lose a character."""

import html
import re

from hypothesis import given
from hypothesis import strategies as st

from control_plane.console.listing import Text, cut_piece
from control_plane.console.painting import paint, reveal
from control_plane.diffs.changed_files import split_diff
from control_plane.text import decode, visible
from tests.support.repos import Repo
from tests.support.writing import EMOJI, PROSE, SCRIPTS

LINES = st.lists(st.sampled_from(["", "a", "+", "-", "@@ -9 +9 @@", "\\", "b\rc", "x" * 250]), max_size=8)


def pieces_of(text, rows):
    start = 0
    while text.lines_from(start):
        piece = cut_piece(text, start, rows)
        assert piece.end > start
        yield piece
        start = piece.end


def whole_lines(text, rows):
    lines = []
    for row in (row for piece in pieces_of(text, rows) for row in piece.rows if row.kind != "hunk"):
        if row.old or row.new:
            lines.append([row.kind, row.old, row.new, ""])
        assert lines[-1][0] == row.kind
        lines[-1][3] += row.text
    return lines


def painted(*files):
    pieces = [cut_piece(Text("0", name, source), 0, 1500) for name, source in files]
    paint(pieces)
    return ["\n".join(row.html for row in piece.rows) for piece in pieces]


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


@given(st.lists(LINES.filter(bool), min_size=1, max_size=3), st.randoms(), st.integers(1, 5))
def test_pieces_of_any_size_add_up_to_the_diff_with_its_line_numbers(hunks, random, rows):
    body, expected = "", []
    for number, lines in enumerate(hunks):
        old, new = 100 * number + 1, 200 * number + 7
        body += f"@@ -{old},9 +{new},9 @@ context\n"
        for line in lines:
            sign, kind = random.choice([(" ", "same"), ("+", "added"), ("-", "removed")])
            body += f"{sign}{line}\n"
            expected.append([kind, None if sign == "+" else old, None if sign == "-" else new, line])
            old, new = old + (sign != "+"), new + (sign != "-")
    assert whole_lines(Text("0", "f", body, is_diff=True), rows) == expected


@given(LINES, st.integers(1, 5))
def test_pieces_of_any_size_add_up_to_a_document_without_a_final_newline(lines, rows):
    lines = [*lines, "end"]
    expected = [["same", number, number, line] for number, line in enumerate(lines, 1)]
    assert whole_lines(Text("spec", "f", "\n".join(lines)), rows) == expected


def test_each_kind_of_change_is_told_apart_whatever_the_names_and_content(tmp_path):
    before = {"gone": "g\n", "old name": "r\n" * 9, "tool": "t\n", "turns": "f\n", "a b/c b": "1\n"}
    repo = Repo.create(tmp_path, before)
    repo.commit(
        {
            "gone": None,
            "old name": None,
            'new\n"name': "r\n" * 9,
            "tool": ("100755", "t\n"),
            "turns": ("120000", "tool"),
            "a b/c b": "diff --git a/x b/x\nrename from y\n++ z\n",
            "empty\u202e": "",
            "logo": b"\0",
        }
    )
    files = split_diff(decode(repo.raw("diff-tree", "-p", "-M", "HEAD~", "HEAD")))
    assert [(f.path, f.change, f.mode_note, f.is_binary, f.added, f.removed) for f in files] == [
        ("a b/c b", "modified", None, False, 3, 1),
        ('"empty\\342\\200\\256"', "added", None, False, 0, 0),
        ("gone", "deleted", None, False, 0, 1),
        ("logo", "added", None, True, 0, 0),
        ('"new\\n\\"name"', "renamed", None, False, 0, 0),
        ("tool", "modified", "plain file → executable", False, 0, 0),
        ("turns", "deleted", None, False, 0, 1),
        ("turns", "added", "symbolic link", False, 1, 0),
    ]
    assert files[4].renamed_from == "old name"


def test_colours_leave_the_text_as_it_is_and_hidden_characters_are_spelled_out():
    source = "\ufeffif a < b:\t# </code>&amp; \u202e\n  x = '\udcff' \rimport os\x1b[0m"
    names = ["a.py", "a.html", "a.md", "Makefile", "a.json", "a.unknown"]
    results = painted(*((name, source) for name in names))
    assert [text_of(result) for result in results] == [visible(source)] * len(names)
    assert '<span class="keyword">if</span>' in results[0]
    assert all(result.count("<mark>") == 5 for result in results)


def test_a_span_that_ends_inside_an_emoji_or_a_word_raises_no_alarm():
    source = "\n".join(f"x = {text} + a{text}" for text in EMOJI + SCRIPTS)
    (result,) = painted(("a.py", source))
    assert (text_of(result), "<mark>" in result) == (source, False)
    body = "@@ -1 +1 @@\n-love \u2764 you\n+love \u2764\ufe0f you\n"
    piece = cut_piece(Text("0", "f", body, is_diff=True), 0, 9)
    paint([piece])
    assert re.findall('differs">(.*?)<', piece.rows[2].html) == ["\ufe0f"]


def test_odd_spaces_and_stray_selectors_are_marked_and_typography_in_prose_is_not():
    source = "echo a\xa0# <b>; touch c\nadmin\ufe0f"
    for result in (*painted(("a.sh", source), ("a.md", source)), reveal(source)):
        assert re.findall("<mark>(.*?)</mark>", result) == ["&lt;U+00A0&gt;", "&lt;U+FE0F&gt;"]
        assert text_of(result) == visible(source)
    prose, code = painted(("a.md", "\n".join(PROSE)), ("a.py", "\n".join(PROSE)))
    assert "<mark>" not in prose
    assert all("<mark>" in line for line in code.split("\n"))


def test_a_lexer_that_takes_too_long_is_stopped_and_the_text_still_shows():
    slow = "a { color: red }\n" + "/* " * 49_000  # Each unclosed comment is scanned to the end.
    first, second = painted(("a.py", "import os"), ("b.css", slow))
    assert "keyword" in first
    assert second == slow


def test_the_changed_part_of_a_line_stands_out_and_so_does_a_changed_line_ending():
    piece = cut_piece(Text("0", "f", "@@ -1 +1 @@\n-limit = 10;\n+limit = 90;\r\n", is_diff=True), 0, 9)
    paint([piece])
    assert [re.findall('differs">(.*?)<', row.html) for row in piece.rows] == [[], ["1"], ["9"]]
    assert [row.ends_in_crlf for row in piece.rows] == [False, False, True]
