"""The limits that a container really has. This source is sent along with a first process's."""

import os
from contextlib import suppress

_LIMIT_FILES = {
    "memory.max": "memory",
    "memory/memory.limit_in_bytes": "memory",
    "pids.max": "processes",
    "pids/pids.max": "processes",
}


def limits_in_force(*scratch_folders: str) -> str:
    """Names and numbers in turn, on one line. A limit that is not set is left out."""
    with open("/proc/self/cgroup") as file:
        own = [line[3:].strip() for line in file if line.startswith("0::")]
    with open("/proc/self/status") as file:
        words = [f"seccomp {line.split()[1]}" for line in file if line.startswith("Seccomp:")]
    for folder in ("", *own):  # The latter is for a container that sees the host's whole cgroup v2 tree.
        for name, label in _LIMIT_FILES.items():
            with suppress(OSError, ValueError), open(f"/sys/fs/cgroup{folder}/{name}") as file:
                words.append(f"{label} {int(file.read())}")
    disks = map(os.statvfs, scratch_folders)
    return " ".join([*words, f"disk {max(disk.f_blocks * disk.f_frsize for disk in disks)}"])
