"""The memory that a process and all its descendants hold, read from /proc."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)", re.MULTILINE)


def can_measure() -> bool:
    return Path("/proc/thread-self/children").exists()


def holds_more_than(pid: int, limit: int) -> bool:
    family = [Path(f"/proc/{each}") for each in _family(pid)]
    unmapped = sum(dict(entry for folder in family for entry in _memory_files(folder)).values())
    resident = [_bytes(folder / "status", _RESIDENT) for folder in family]
    if max(unmapped, sum(resident)) <= limit:
        return False
    # Resident sizes count a page once for each fork that shares it. The true share is slower to get.
    shares = (_bytes(folder / "smaps_rollup", _PROPORTIONAL) for folder in family)
    return unmapped > limit or sum(shares) > limit


def _family(pid: int) -> list[int]:
    family = [pid]
    for member in family:
        with suppress(OSError):
            for thread in Path(f"/proc/{member}/task").iterdir():
                family += map(int, _read(thread / "children").split())
    return family


def _bytes(path: Path, fields: re.Pattern[bytes]) -> int:
    try:
        return sum(map(int, fields.findall(path.read_bytes()))) * 1024
    except PermissionError:  # A process can close its own smaps to us, but not its status.
        return _bytes(path.with_name("status"), _RESIDENT) if path.name != "status" else 0
    except OSError:
        return 0


def _memory_files(folder: Path) -> Iterator[tuple[int, int]]:
    with suppress(OSError):
        for link in (folder / "fd").iterdir():
            if os.fspath(link.readlink()).startswith("/memfd:"):
                status = link.stat()
                yield status.st_ino, status.st_blocks * 512


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
