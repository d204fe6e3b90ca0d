"""Logs that change a file more than once."""

import pytest

from control_plane.config.gate import DiffConfig
from control_plane.diffs.reader import PUT_OLDEST_FIRST, read_diff
from control_plane.errors import Refusal
from control_plane.git.objects import EXECUTABLE

ROWS = "".join(f"row {number}\n" for number in range(30))
BASE = {"f": "1\n", "rows": ROWS}
SWITCHED = BASE | {"f": (EXECUTABLE, "1\n")}
MORE = {"new": "1\n"}


def log(trees, states, *options):
    commits = trees.history(*states)
    return trees.output("log", "-p", "--binary", *options, f"{commits[0]}..{commits[-1]}")


@pytest.mark.parametrize("options", ["", "--oneline", "--stat --format=fuller", "--format=email"])
@pytest.mark.parametrize(
    "later",
    [
        [BASE | {"f": "2\n"}, BASE | {"f": "2\n"}, BASE | {"f": "3\n"}],
        [BASE | {"rows": f"{ROWS}x\n"}, BASE | {"rows": f"y\n{ROWS}x\n"}],
        [BASE | MORE, BASE | {"new": "2\n"}],
        [{"g": "1\n", "rows": ROWS}, {"g": "2\n", "rows": ROWS}],
        [SWITCHED, BASE | {"f": (EXECUTABLE, "2\n")}],
        [BASE | {"f": b"\0a"}, BASE | {"f": b"\0b"}],
    ],
    ids=["one line", "far apart", "new", "renamed", "mode", "binary"],
)
def test_a_log_lands_in_either_order_and_is_stored_as_git_can_apply_it(trees, later, options):
    for order, repairs in (([], (PUT_OLDEST_FIRST,)), (["--reverse"], ())):
        text = f"The log:\n```\n{log(trees, [BASE, *later], *options.split(), *order)}```\nDone.\n"
        diff = read_diff(text, DiffConfig())
        assert trees.trial(BASE, text).tree == trees.tree(later[-1]) == trees.stock_apply(BASE, diff.data)
        assert diff.repairs == repairs
        assert sorted(diff.data.decode().split("\n")) == sorted(text.split("\n"))
        assert read_diff(diff.data.decode(), DiffConfig()).repairs == ()


def test_a_header_above_a_log_does_not_hide_that_its_order_is_a_guess(trees):
    text = log(trees, [BASE, SWITCHED, BASE | MORE])
    with pytest.raises(Refusal, match="in which order"):
        trees.trial(BASE, f"Author: a\n\n{text}")


def test_a_log_whose_order_does_not_matter_keeps_its_bytes(trees):
    text = log(trees, [BASE, SWITCHED, SWITCHED | MORE])
    numbered = "".join(f"revno: {n}\n--- /dev/null\n+++ b/{n}\n@@ -0,0 +1 @@\n+x\n" for n in (2, 1))
    for each in (text, numbered):
        assert read_diff(each, DiffConfig()).data == each.encode()


def test_a_numbered_series_is_taken_in_its_own_order(trees):
    last = BASE | {"rows": f"{ROWS}x\n", "copy": ROWS}
    first, _, tip = trees.history(BASE, BASE | {"copy": ROWS}, last)
    text = trees.output("format-patch", "--stdout", "-C", "-C", f"{first}..{tip}")
    assert trees.trial(BASE, text).tree == trees.tree(last)


@pytest.mark.parametrize("undone", [BASE | {"f": "2\n"}, SWITCHED], ids=["content", "mode"])
def test_a_change_that_is_undone_lands_by_its_dates_and_is_refused_if_they_mislead(trees, undone):
    text = log(trees, [BASE, undone, BASE | MORE])
    assert trees.trial(BASE, text.replace(" 2026 ", " 2027 ", 1)).tree == trees.tree(BASE | MORE)
    with pytest.raises(Refusal, match="in which order"):
        trees.trial(BASE, text)


@pytest.mark.parametrize("form", ["medium", "email"])
def test_a_copy_that_could_be_from_before_or_after_an_edit_is_refused(trees, form):
    edited = BASE | {"rows": f"{ROWS}x\n"}
    text = log(trees, [BASE, edited, edited | {"copy": edited["rows"]}], "-C", "-C", f"--format={form}")
    with pytest.raises(Refusal, match="in which order"):
        trees.trial(BASE, text)
