"""The launcher's own copies of configured folders, which never look newer than the tree."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Iterator

_SECOND = 10**9


def make(copies: dict[str, str], read_only: list[str], tree_date: int) -> None:
    for target, source in copies.items():
        os.makedirs(target, exist_ok=True)
        copy = ["cp", "-RPp", f"{source}/.", target]
        done = subprocess.run(copy, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if done.returncode:
            raise OSError(f"{target} could not be copied: {done.stderr[:500]}")
    # Otherwise a build tool would keep what was built from other sources than these.
    dates = dict(_dates(copies, read_only))
    moved = _seconds_before(tree_date, (date // _SECOND for date in dates.values()))
    for path, date in dates.items():
        second, rest = divmod(date, _SECOND)
        if moved[second] != second:
            os.utime(path, ns=(moved[second] * _SECOND + rest,) * 2, follow_symlinks=False)


def _dates(folders: Iterable[str], left_out: list[str]) -> Iterator[tuple[str, int]]:
    paths = list(folders)
    for path in paths:
        yield path, os.lstat(path).st_mtime_ns
        if os.path.isdir(path) and not os.path.islink(path):
            paths += (inner for name in os.listdir(path) if (inner := f"{path}/{name}") not in left_out)


def _seconds_before(ceiling: int, seconds: Iterable[int]) -> dict[int, int]:
    """Each moves back as little as it must, in order, so that what was out of date still is."""
    moved = {}
    for second in sorted(set(seconds), reverse=True):
        ceiling = moved[second] = min(second, ceiling - 1)
    return moved
