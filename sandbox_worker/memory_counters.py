"""What a container's cgroup knows about its memory. This source is sent along with a first process's."""

from contextlib import suppress

_COUNTER_FILES = {
    "memory.events": "",
    "memory.peak": "peak",
    "memory/memory.oom_control": "",
    "memory/memory.max_usage_in_bytes": "peak",
    "memory/memory.memsw.max_usage_in_bytes": "peak",  # Last, since with swap this is what meets the limit.
}


def memory_counters() -> str:
    """Names and numbers in turn, on one line. Whoever reads them refuses a run that lacks one."""
    with open("/proc/self/cgroup") as file:
        own = [line[3:].strip() for line in file if line.startswith("0::")]
    words = []
    for folder in ("", *own):  # The latter is for a container that sees the host's whole cgroup v2 tree.
        for name, label in _COUNTER_FILES.items():
            with suppress(OSError), open(f"/sys/fs/cgroup{folder}/{name}") as file:
                words += f"{label} {file.read()}".split()
    return " ".join(words)
