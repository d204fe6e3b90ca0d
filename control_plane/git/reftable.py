"""Reftable's one lock for all refs, and how we know ours after a crash.

The lock's content does not say whose it is. So while our git holds it, we give the file a second name.
"""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

LOCK = "tables.list.lock"
_SECOND_NAME = "tables.list.uni-gate"


@contextmanager
def sole_writer(stacks: Sequence[Path]) -> Iterator[int]:
    """Clears what a killed git of ours left. The next git inherits the descriptor, so it counts as alive."""
    descriptor = os.open(stacks[0], os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        remove_own_locks(stacks)
        yield descriptor
    finally:
        os.close(descriptor)


def note_own_locks(stacks: Sequence[Path]) -> None:
    """Only while our git holds them."""
    for stack in stacks:
        with suppress(OSError):  # Without hard links, a lock is simply never known as ours.
            (stack / _SECOND_NAME).hardlink_to(stack / LOCK)


def remove_own_locks(stacks: Sequence[Path]) -> None:
    """Only as the `sole_writer`, and once our git has ended."""
    for stack in stacks:
        with suppress(FileNotFoundError):
            if (stack / LOCK).samefile(stack / _SECOND_NAME):
                (stack / LOCK).unlink()
        (stack / _SECOND_NAME).unlink(missing_ok=True)
