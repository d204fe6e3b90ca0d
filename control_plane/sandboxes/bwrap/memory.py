"""The memory that a process and all its descendants hold, read from /proc.

A process that has gone holds nothing. Any other failure to look is an OSError, never a zero.
"""

import ctypes
import errno
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

_NUMBERS = re.compile(rb"^(\w+):\s*(\d+)(?: kB)?$", re.MULTILINE)
_GONE = (FileNotFoundError, ProcessLookupError)
_KIB = 1024
_CLOSE_ON_EXEC = 1


class _Usage(NamedTuple):
    private: int
    shared: int


def can_measure() -> bool:
    with suppress(FileNotFoundError):
        return bool(Path("/proc/thread-self/children").stat())
    return False


def holds_more_than(pid: int, limit: int) -> bool:
    """`pid` is a child of ours that has not been waited for."""
    Path(f"/proc/{pid}").stat()  # If even this one is missing, /proc hides processes from us.
    family = dict(_family(pid))
    in_files = sum(dict(entry for thread in family for entry in _memory_files(thread)).values())

    def total(usages: list[_Usage]) -> int:
        # A memory file counts as shared memory too while it is mapped.
        return sum(each.private for each in usages) + max(in_files, sum(each.shared for each in usages))

    # Resident sizes count a page once for each fork that shares it. The true share is slower to get.
    return total(list(family.values())) > limit and total(list(map(_share, family))) > limit


def _family(pid: int) -> Iterator[tuple[Path, _Usage]]:
    """A living thread of each process. Once its first thread has ended, a process itself shows nothing."""
    family = [pid]
    for member in family:
        threads = _listing(Path(f"/proc/{member}/task"))
        family += (int(child) for thread in threads for child in _read(thread / "children").split())
        for thread in threads:
            if usage := _resident(thread):
                yield thread, usage
                break


def _resident(thread: Path) -> _Usage | None:
    sizes = _numbers(thread / "status")
    if b"RssAnon" not in sizes:
        return None
    return _Usage((sizes[b"RssAnon"] + sizes[b"VmSwap"]) * _KIB, sizes[b"RssShmem"] * _KIB)


def _share(thread: Path) -> _Usage:
    with suppress(PermissionError):  # A process can close this file to us, but not its status.
        sizes = _numbers(thread / "smaps_rollup")
        if b"Pss_Anon" in sizes:
            return _Usage((sizes[b"Pss_Anon"] + sizes[b"SwapPss"]) * _KIB, sizes[b"Pss_Shmem"] * _KIB)
    return _resident(thread) or _Usage(0, 0)


def _memory_files(thread: Path) -> Iterator[tuple[int, int]]:
    try:
        for link in _listing(thread / "fd"):
            with suppress(*_GONE):
                if _is_memory_file(link):
                    status = link.stat()
                    yield status.st_ino, status.st_blocks * 512
    except PermissionError:
        if _may_hold_memory_files(thread):
            raise


def _is_memory_file(link: Path) -> bool:
    try:
        return str(link.readlink()).startswith("/memfd:")
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:  # A memory file's name is short.
            raise
        return False


def _may_hold_memory_files(thread: Path) -> bool:
    """For a process that is ending, or that closes its descriptors to us, as ssh-agent does."""
    with suppress(PermissionError):
        mounts = {_numbers(each)[b"mnt_id"] for each in _listing(thread / "fdinfo")}
        if _mount_of_memory_files() not in mounts:
            return False
    return _resident(thread) is not None


@cache
def _mount_of_memory_files() -> int:
    # From the C library, since a Python that was built against an old one has no `os.memfd_create`.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"sample", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with os.fdopen(descriptor) as sample:
        return _numbers(Path(f"/proc/self/fdinfo/{sample.fileno()}"))[b"mnt_id"]


def _numbers(path: Path) -> Counter[bytes]:
    return Counter({name: int(number) for name, number in _NUMBERS.findall(_read(path))})


def _listing(folder: Path) -> list[Path]:
    with suppress(*_GONE):
        return list(folder.iterdir())
    return []


def _read(path: Path) -> bytes:
    with suppress(*_GONE):
        return path.read_bytes()
    return b""
