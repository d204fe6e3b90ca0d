"""Handing back the memory that a burst of work has freed, which glibc would keep for good."""

import ctypes
import platform

_MOST_ARENAS = -8  # M_ARENA_MAX
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Python runs one thread at a time, so a heap for each would only strand what they free."""
    if _GLIBC:
        _GLIBC.mallopt(_MOST_ARENAS, 1)


def give_back() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
