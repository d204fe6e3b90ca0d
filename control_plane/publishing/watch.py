"""Telling from metadata alone whether files may have changed."""

import time
from contextlib import suppress
from pathlib import Path

_CLOCK_TICK_NS = 2_000_000_000  # That of the coarsest file system.

Stamp = list[tuple[Path, int, int, int]]


def stamp(*paths: Path) -> Stamp | None:
    """A value that differs after any change; None while a second change could still go unnoticed."""
    found = []
    for path in paths:
        with suppress(OSError):
            status = path.lstat()
            if abs(time.time_ns() - status.st_ctime_ns) < _CLOCK_TICK_NS:
                return None
            found.append((path, status.st_ino, status.st_size, status.st_ctime_ns))
    return found
