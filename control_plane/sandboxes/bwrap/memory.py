"""The memory that a process and all its descendants hold, read from /proc."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SIZES = re.compile(rb"^(\w+):\s*(\d+) kB", re.MULTILINE)


class _Usage(NamedTuple):
    private: int
    shared: int


def can_measure() -> bool:
    return Path("/proc/thread-self/children").exists()


def holds_more_than(pid: int, limit: int) -> bool:
    family = [Path(f"/proc/{each}") for each in _family(pid)]
    in_files = sum(dict(entry for folder in family for entry in _memory_files(folder)).values())

    def total(usages: list[_Usage]) -> int:
        # A memory file counts as shared memory too while it is mapped.
        return sum(each.private for each in usages) + max(in_files, sum(each.shared for each in usages))

    # Resident sizes count a page once for each fork that shares it. The true share is slower to get.
    return total(list(map(_resident, family))) > limit and total(list(map(_share, family))) > limit


def _family(pid: int) -> list[int]:
    family = [pid]
    for member in family:
        with suppress(OSError):
            for thread in Path(f"/proc/{member}/task").iterdir():
                family += map(int, _read(thread / "children").split())
    return family


def _sizes(path: Path) -> Counter[bytes]:
    return Counter({name: int(size) * 1024 for name, size in _SIZES.findall(_read(path))})


def _resident(folder: Path) -> _Usage:
    sizes = _sizes(folder / "status")
    return _Usage(sizes[b"RssAnon"] + sizes[b"VmSwap"], sizes[b"RssShmem"])


def _share(folder: Path) -> _Usage:
    sizes = _sizes(folder / "smaps_rollup")
    if b"Pss_Anon" not in sizes:  # A process can close this file to us, but not its status.
        return _resident(folder)
    return _Usage(sizes[b"Pss_Anon"] + sizes[b"SwapPss"], sizes[b"Pss_Shmem"])


def _memory_files(folder: Path) -> Iterator[tuple[int, int]]:
    with suppress(OSError):
        for link in (folder / "fd").iterdir():
            if str(link.readlink()).startswith("/memfd:"):
                status = link.stat()
                yield status.st_ino, status.st_blocks * 512


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
