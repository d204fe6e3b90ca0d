"""Flags for names and lines that are not what they look like."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.config.gate import DiffConfig
from control_plane.diffs.disguises import disguises_in_text
from control_plane.diffs.flags import flags_for
from control_plane.diffs.reader import read_diff
from control_plane.git.objects import LINK
from tests.effort import examples
from tests.support.trees import LAUNCHER, SPEC
from tests.support.writing import EMOJI, IGNORABLE, PROSE, SCRIPTS

FILLER = "".join(f"line {number}\n" for number in range(20))
A, C, E, OH, P = "\u0430\u0441\u0435\u043e\u0440"  # Cyrillic.
FILE = "\u0444\u0430\u0439\u043b"


def found(flags):
    return [(flag.kind, flag.line) for flag in flags]


def flags_of(trees, base, text):
    return flags_for(
        read_diff(text, DiffConfig()), trees.trial(base, text), spec=SPEC, launcher=LAUNCHER, extra=[]
    )


@pytest.mark.parametrize(
    ("path", "line", "kind", "named"),
    [
        ("a.sh", "echo a\xa0# b; touch c", "invisible", "<U+00A0>"),
        ("README.md", "echo a\xa0# b; touch c", "invisible", "<U+00A0>"),
        ("a.yaml", "verify\u202f: true", "invisible", "<U+202F>"),
        ("requirements/a.txt", "a\u2003b", "invisible", "<U+2003>"),
        ("a.js", "admin\ufe0f = 1", "invisible", "<U+FE0F>"),
        ("a.md", "admin\ufe0f", "invisible", "<U+FE0F>"),
        ("a.py", "\ufeffx", "invisible", "<U+FEFF>"),
        ("a.py", f"is_{A}dmin = 1", "lookalike", "`is_<U+0430>dmin`"),
        ("a.py", "l\u03bfgin()", "lookalike", "<U+03BF>"),
        ("a.py", "\u03c1assword = 1", "lookalike", "<U+03C1>"),
        ("a.py", "lo\u0261in()", "lookalike", "<U+0261>"),
        ("a.py", "\uff45val(x)", "lookalike", "<U+FF45>"),
        ("a.js", "if (mode\u01c3=1)", "lookalike", "<U+01C3>"),
        ("a.py", f"{FILE.replace(A, 'a')} = 1", "lookalike", "<U+0444>a"),
        ("a.py", f"pop = {P}{OH}{P}", "lookalike", "<U+0440><U+043E><U+0440>"),
        ("a.py", f"c = {C} + 1  # {FILE}", "lookalike", "<U+0441>"),
        ("a.py", "admin = adm\u0131n", "lookalike", "<U+0131>"),
    ],
)
def test_a_disguise_is_flagged_with_its_line_in_an_edit_and_in_a_new_file(trees, path, line, kind, named):
    new = {path: f"\ufeff{FILLER}{line}\n{FILLER}"}
    for old in ({path: f"\ufeff{FILLER * 2}"}, {"other": "x\n"}):
        (flag,) = (flag for flag in trees.flags(old, old | new) if flag.kind != "dependencies")
        assert (flag.kind, flag.line) == (kind, 21)
        assert named in flag.message
        assert "line 21" in flag.message


@pytest.mark.parametrize(
    "line",
    [
        *(f"say('{text}')" for text in EMOJI + SCRIPTS),
        f"c = 1  # {FILE} {C} {FILE}",
        f"print('\\n{C}{OH}{P}', '%s{A}', '[a-z{A}-\u044f]', get_{FILE}, XML{FILE})",
        f"table = {{'{A}': 'a'}}",
        "a = \u03b1 * \u0394t + \u03c3x + 5 \u03bcs + m\xb2 + m2",
        "caf\xe9 = 's\u0131n\u0131f c\u0153ur n\xba no'",
        "# \u4f7f\u7528API\u3002 API\u0647\u0627",
    ],
)
def test_ordinary_code_in_any_script_raises_no_alarm(trees, line):
    assert trees.flags({"a.py": "x\n"}, {"a.py": f"x\n{line}\n"}) == ()


@pytest.mark.parametrize("path", ["README", "docs/a.MD", "a.txt", "fr/app.po"])
def test_ordinary_prose_raises_no_alarm(trees, path):
    text = "\n".join([*EMOJI, *SCRIPTS, *PROSE, f"pop {P}{OH}{P} Wi-Fi{OH}", ""])
    assert trees.flags({"a": "x\n"}, {"a": "x\n", path: text}) == ()


@pytest.mark.parametrize("action", ["copy", "rename"])
def test_a_copy_or_rename_brings_its_hidden_characters_to_the_new_path(trees, action):
    text = f"diff --git a/old b/new\n{action} from old\n{action} to new\n"
    (flag,) = flags_of(trees, {"old": "a\nb\u202e\n"}, text)
    assert (flag.kind, flag.path, flag.line) == ("invisible", "new", 2)


def test_so_does_a_rename_onto_a_name_that_was_in_use(trees):
    text = "".join(f"diff --git a/{a} b/{b}\nrename from {a}\nrename to {b}\n" for a, b in ("ab", "ba"))
    (flag,) = flags_of(trees, {"a": "\u202e\n", "b": "plain\n"}, text)
    assert (flag.path, flag.line) == ("b", 1)


def test_text_sent_as_binary_and_a_link_s_target_are_read_too(trees):
    old = {"a": b"\0"}
    assert found(trees.flags(old, {"a": "x\n\u202e\n"})) == [("invisible", 2), ("binary", None)]
    assert found(trees.flags(old, old | {"b": (LINK, "a\ufe0f")})) == [("invisible", 1), ("link", None)]


def test_the_line_is_the_true_one_when_hunks_are_misnumbered_or_out_of_order(trees):
    late, early = "@@ -3,2 +3,3 @@\n line 15\n+\u202e\n line 16\n", "@@ -6,2 +6,3 @@\n line 5\n+x\n line 6\n"
    header = "--- a/a\n+++ b/a\n"
    assert found(flags_of(trees, {"a": FILLER}, header + late)) == [("invisible", 17)]
    assert found(flags_of(trees, {"a": FILLER}, header + late + early)) == [("invisible", 18)]


@examples(30)
@given(st.integers(5, 20), st.sampled_from(IGNORABLE), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_the_line_is_the_added_one_even_below_an_old_line_just_like_it(trees, at, character, ending, ended):
    odd = f"a{character}b"
    old = [odd, *FILLER.splitlines()]
    new = [*old[: at + 1], odd, *old[at + 1 :]]
    files = ({"a": ending.join(lines) + ending * ended} for lines in (old, new))
    assert found(trees.flags(*files)) == [("invisible", at + 2)]


@given(st.from_regex(r"[b-z]{1,5}a[a-z]{0,5}", fullmatch=True), st.integers(0, 3))
def test_one_cyrillic_letter_in_any_latin_word_is_found(word, blank_lines):
    text = "\n" * blank_lines + f"x = {word.replace('a', A, 1)}\n"
    assert found(disguises_in_text(text, text.encode(), prose=False)) == [("lookalike", blank_lines + 1)]


@pytest.mark.parametrize(
    ("path", "kinds"),
    [
        ("README.md ", ["invisible"]),
        (" README.md", ["invisible"]),
        ("src /a", ["invisible"]),
        ("src/ a", ["invisible"]),
        ("a\xa0b", ["invisible"]),
        ("a\tb", ["invisible"]),
        ("admin\ufe0f", ["invisible"]),
        ("READM\u0415.md", ["lookalike"]),
        (f"lib/n{E}w.py", ["lookalike"]),
        (f"{A}{P}{P}/main.py", ["lookalike"]),
        ("app\u2215main.py", ["lookalike"]),
        ("setup\u2024sh", ["lookalike"]),
        ("my notes.md", []),
        (f"{FILE}.md", []),
        (f"{C}{OH}{P}/a", []),
        ("caf\xe9/I", []),
        *((f"{text}.md", []) for text in (EMOJI[0], EMOJI[6], SCRIPTS[0])),
    ],
)
def test_a_new_name_is_flagged_if_it_hides_something_or_poses_as_another(trees, path, kinds):
    base = {"README.md": "r\n", "app/main.py": "m\n", "caf\xe9/l": "l\n", "caf\xe9/\xe9": "e\n"}
    assert [flag.kind for flag in trees.flags(base, base | {path: "x\n"})] == kinds
    assert trees.flags(base | {path: "x\n"}, base | {path: "y\n"}) == ()
