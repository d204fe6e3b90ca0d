"""Small diffs that ask for much memory or work."""

import tracemalloc

import pytest

from control_plane.config.gate import DiffConfig
from control_plane.diffs.reader import read_diff
from control_plane.errors import Refusal
from tests.support.large_diffs import PAST_A_LIMIT, ZEROS, copies, new_files


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_diff_past_a_limit_is_refused_in_little_memory(trees, name):
    make, cause = PAST_A_LIMIT[name]
    text = make()
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match=cause):
            trees.trial(ZEROS, text)
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()


def test_each_limit_is_inclusive(trees):
    text = new_files(3, "é\n")
    size = len(text.encode())
    assert len(read_diff(text, DiffConfig(max_bytes=size, max_files=3)).paths) == 3
    with pytest.raises(Refusal, match="too large"):
        read_diff(text, DiffConfig(max_bytes=size - 1))
    assert len(trees.trial(ZEROS, copies(2), max_inflated_bytes=2 << 20).changes) == 2
    with pytest.raises(Refusal, match="too large"):
        trees.trial(ZEROS, copies(2), max_inflated_bytes=(2 << 20) - 1)


def test_searching_for_misnumbered_hunks_is_bounded(trees):
    base = {"rows": "".join(f"row {number}\n" for number in range(300_000))}
    hunks = "".join(f"@@ -2,2 +2,3 @@\n row {n}\n+x\n row {n + 1}\n" for n in range(10, 4000, 2))
    with pytest.raises(Refusal, match="too many misnumbered hunks"):
        trees.trial(base, f"--- a/rows\n+++ b/rows\n{hunks}")
