"""Handing back the memory that a burst of work has freed, which glibc would keep for good."""

import ctypes
import gc
import platform

_MOST_ARENAS = -8  # M_ARENA_MAX
_NEW_OBJECTS_PER_COLLECTION = 2000  # Python's own default.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Python runs one thread at a time, so a heap for each would only strand what they free."""
    if _GLIBC:
        _GLIBC.mallopt(_MOST_ARENAS, 1)


def collect_promptly() -> None:
    """Once the imports are done. The heap would keep the size that a large batch of garbage gave it."""
    gc.freeze()  # Or each large diff has the collector walk every imported module again.
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)


def give_back() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
