"""Generated pairs of trees, through the diffs that git really writes for them."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from control_plane.config.gate import DiffConfig
from control_plane.diffs.reader import read_diff
from control_plane.errors import Refusal
from control_plane.git.door import Git
from control_plane.git.objects import EXECUTABLE, FILE, LINK
from tests.effort import examples

NAMES = ["a", "b", "a.b", "A", "plan b", "x b", "blå", 'q"', "tab\t", "nl\nx", "b\\s", "-", "\udce9", "sp "]
LINES = [
    *(f"row {number}" for number in range(6)),
    *(
        "",
        " ",
        "x\r",
        "- ",
        "-- a/a",
        "++ b/a",
        "@@ -1 +1 @@",
        "diff --git a/a b/a",
        "\\ No newline here",
        "é\f",
    ),
]
# A folder whose name ends in a space has a test of its own.
paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join).filter(lambda p: " /" not in p)
rows = st.lists(st.sampled_from(LINES).map(lambda line: f"{line}\n".encode()), max_size=30).map(b"".join)
contents = st.one_of(
    rows,
    rows.map(lambda text: text[:-1]),
    rows.map(lambda text: text.replace(b"\n", b"\r\n")),
    st.randoms(use_true_random=False).map(lambda random: b"\0" + random.randbytes(300)),
)
files = st.tuples(st.sampled_from([FILE, FILE, EXECUTABLE]), contents) | st.tuples(
    st.just(LINK), st.sampled_from([b"a", b"plan b/a"])
)
OPTIONS = [
    [],
    ["--no-renames"],
    ["-C", "--find-copies-harder"],
    ["-U1"],
    ["--full-index"],
    ["--patience"],
    ["-W"],
]


def put(tree, path, file):
    """Add a file, in place of whatever file or folder is in its way."""
    kept = {p: f for p, f in tree.items() if not (p.startswith(f"{path}/") or path.startswith(f"{p}/"))}
    return kept | {path: file}


@st.composite
def changed(draw, tree):
    for _ in range(draw(st.integers(1, 4))):
        step = draw(st.sampled_from(["edit", "edit", "add", "delete", "rename", "copy", "replace", "mode"]))
        if step == "add" or not tree:
            tree = put(tree, draw(paths), draw(files))
            continue
        path = draw(st.sampled_from(sorted(tree)))
        mode, content = tree[path]
        if step in ("edit", "rename", "copy") and mode != LINK:
            lines = content.split(b"\n")
            for _ in range(draw(st.integers(step == "edit", 2))):
                at = draw(st.integers(0, len(lines)))
                lines[at : at + draw(st.integers(0, 2))] = [draw(st.sampled_from(LINES)).encode()]
            content = b"\n".join(lines)
            assume(b"\0" in content or content.decode(errors="ignore").encode() == content)
        if step in ("delete", "rename"):
            tree = {other: file for other, file in tree.items() if other != path}
        if step == "mode" and mode != LINK:
            mode = FILE if mode == EXECUTABLE else EXECUTABLE
        if step != "delete":
            target = draw(paths) if step in ("rename", "copy") else path
            tree = put(tree, target, draw(files) if step == "replace" else (mode, content))
    return tree


@st.composite
def histories(draw, length=2):
    states = [{}]
    for path, file in draw(st.lists(st.tuples(paths, files), min_size=1, max_size=6)):
        states[0] = put(states[0], path, file)
    while len(states) < length:
        states.append(draw(changed(states[-1])))
        assume(states[-1] not in states[:-1])
    return states


def renames_that_git_can_apply(old, new):
    links = tuple(f"{path}/" for path, (mode, _) in old.items() if mode == LINK)
    return ["--no-renames"] if any(path.startswith(links) for path in new) else []


def test_a_link_renamed_into_a_folder_of_its_own_name_is_refused_as_stock_git_refuses_it(trees):
    old, new = {"a": (LINK, b"x")}, {"a/b": (LINK, b"x")}
    with pytest.raises(AssertionError, match="beyond a symbolic link"):
        trees.stock_apply(old, trees.diff(old, new).encode())
    with pytest.raises(Refusal) as raised:
        trees.trial(old, trees.diff(old, new))
    assert "--no-renames" in raised.value.how_to_fix
    assert trees.trial(old, trees.diff(old, new, "--no-renames")).tree == trees.tree(new)


def test_in_a_folder_that_ends_in_a_space_an_older_git_s_refusal_is_explained(trees):
    old, edited, empty = {"sp /a": b"one\n"}, {"sp /a": b"two\n"}, {"sp /a": b"one\n", "sp /b": b""}
    assert trees.trial(old, trees.diff(old, edited)).tree == trees.tree(edited)
    if Git(Path(), {}).version() >= (2, 45):
        assert trees.trial(old, trees.diff(old, empty)).tree == trees.tree(empty)
        return
    with pytest.raises(Refusal) as raised:
        trees.trial(old, trees.diff(old, empty))
    assert "ends in a space" in raised.value.how_to_fix


@examples(150)
@given(histories(), st.sampled_from(OPTIONS))
def test_a_genuine_diff_gives_the_second_tree_as_stock_git_does(trees, states, options):
    old, new = states
    text = trees.diff(old, new, *options, *renames_that_git_can_apply(old, new))
    trial = trees.trial(old, text)
    assert trial.tree == trees.tree(new) == trees.stock_apply(old, text.encode())
    assert [change.path for change in trial.changes] == sorted(
        p for p in old | new if old.get(p) != new.get(p)
    )


@examples(30)
@given(histories())
def test_a_genuine_diff_gives_the_second_tree_in_a_sha256_repository(sha256_trees, states):
    old, new = states
    text = sha256_trees.diff(old, new, *renames_that_git_can_apply(old, new))
    assert sha256_trees.trial(old, text).tree == sha256_trees.tree(new)


@examples(80)
@given(histories(), st.sampled_from([[], ["--no-signature"], ["--no-stat"], ["--attach"]]))
def test_a_genuine_mail_gives_the_second_tree(trees, states, options):
    first, second = trees.history(*states, message="Tend it\n\n- one\n+ two\n---\nOnly in spring: prune\n")
    options = [*options, *renames_that_git_can_apply(*states)]
    mail = trees.output("format-patch", "--stdout", *options, f"{first}..{second}")
    assert trees.trial(states[0], mail).tree == trees.tree(states[1])


@examples(80)
@given(histories(length=4))
def test_a_genuine_series_gives_the_last_tree_or_is_told_to_squash(trees, states):
    commits = trees.history(*states)
    try:
        trial = trees.trial(
            states[0], trees.output("format-patch", "--stdout", f"{commits[0]}..{commits[-1]}")
        )
    except Refusal as refusal:
        assert "Squash" in refusal.how_to_fix
    else:
        assert trial.tree == trees.tree(states[-1])


@examples(120)
@given(histories(length=4), st.sampled_from([[], ["--reverse"]]), st.sampled_from(OPTIONS[:3]))
def test_a_genuine_log_gives_the_last_tree_or_is_told_to_squash(trees, states, order, options):
    commits = trees.history(*states)
    text = trees.output("log", "-p", "--binary", *order, *options, f"{commits[0]}..{commits[-1]}")
    try:
        trial = trees.trial(states[0], text)
    except Refusal as refusal:
        assert "Squash" in refusal.how_to_fix
    else:
        stored = read_diff(text, DiffConfig()).data
        assert trial.tree == trees.tree(states[-1]) == trees.stock_apply(states[0], stored)


@examples(40)
@given(st.lists(st.tuples(st.sampled_from("abc"), rows), min_size=2, max_size=5), st.booleans())
def test_a_log_of_edits_that_undo_nothing_always_lands(trees, edits, reverse):
    states = [dict.fromkeys("abc", b"start\n")]
    for number, (path, content) in enumerate(edits):
        states.append(states[-1] | {path: content + b"version %d\n" % number})
    commits = trees.history(*states)
    text = trees.output("log", "-p", *["--reverse"] * reverse, f"{commits[0]}..{commits[-1]}")
    assert trees.trial(states[0], text).tree == trees.tree(states[-1])


def damaged(draw, text):
    """One mishap inside the body of a file's section. A whole lost section leaves a genuine diff."""
    lines = text.split("\n")[:-1]
    body = [
        n for n, line in enumerate(lines) if not re.match(r"diff --git |index |.* mode |rename |sim", line)
    ]
    assume(body)
    at = draw(st.sampled_from(body))
    line = lines[at]
    mishaps = [
        [],
        [line, line],
        [line.rstrip()],
        [line[1:]],
        [f" {line}"],
        ["", line],
        [line[:3], line[3:]],
        [f"{line}x"],
        [re.sub(r"\d+", lambda number: str(int(number[0]) + draw(st.integers(0, 2))), line)],
    ]
    return "\n".join([*lines[:at], *draw(st.sampled_from(mishaps)), *lines[at + 1 :], ""])


def has_checksums(text):
    """Whether some `index` line is known to be real: a diff that only adds files may have invented them."""
    sections = read_diff(text, DiffConfig()).sections
    return any(section.action in ("edit", "rename") and section.hunks for section in sections) or all(
        section.action != "create" for section in sections
    )


@examples(300)
@given(histories(), st.data())
def test_a_damaged_diff_is_refused_or_gives_the_intended_tree(trees, states, data):
    old, new = states
    text = trees.diff(old, new)
    assume(has_checksums(text))
    with suppress(Refusal):
        assert trees.trial(old, damaged(data.draw, text)).tree == trees.tree(new)


@examples(150)
@given(histories(), st.data())
def test_a_diff_with_wrong_counts_is_refused_even_without_index_lines(trees, states, data):
    old, new = states
    text = re.sub(r"(?m)^index \w{7}\.\..*\n", "", trees.diff(old, new))
    counts = list(re.finditer(r"(?m)^@@ -\d+,(\d+) \+\d+,(\d+) @@", text))
    assume(counts)
    header = data.draw(st.sampled_from(counts))
    old_count, new_count = (max(0, int(count) + data.draw(st.integers(-3, 2))) for count in header.groups())
    between = text[header.end(1) : header.start(2)]
    miscounted = f"{text[: header.start(1)]}{old_count}{between}{new_count}{text[header.end(2) :]}"
    with suppress(Refusal):
        assert trees.trial(old, miscounted).tree == trees.tree(new)


@examples(120)
@given(histories(), st.data())
def test_a_mail_cut_short_is_refused_or_gives_the_intended_tree(trees, states, data):
    first, second = trees.history(*states)
    mail = trees.output("format-patch", "--stdout", f"{first}..{second}")
    ends = [line.end() for line in re.finditer(r"(?m)^(?!.* mode \d+$|rename to ).*\n", mail)]
    with suppress(Refusal):
        assert trees.trial(states[0], mail[: data.draw(st.sampled_from(ends))]).tree == trees.tree(states[1])
