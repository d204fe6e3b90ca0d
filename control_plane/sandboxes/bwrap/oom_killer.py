"""How often the kernel has killed for want of memory, among processes that include our sandboxes."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

_COUNT = re.compile(r"^oom_kill (\d+)$", re.MULTILINE)
_CGROUPS = Path("/sys/fs/cgroup")


def kills() -> int:
    return sum(map(int, _COUNT.findall(_counter().read_text())))


@cache
def _counter() -> Path:
    """The nearest to the server, whose cgroup its sandboxes share, so that few of others' kills count."""
    candidates = []
    with suppress(FileNotFoundError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            if "memory" in controllers.split(","):
                candidates.append(_CGROUPS / "memory" / own / "memory.oom_control")
            elif not controllers:
                candidates += [_CGROUPS / each / "memory.events" for each in (own, *own.parents)]
    for candidate in candidates:
        with suppress(FileNotFoundError, PermissionError):
            if _COUNT.search(candidate.read_text()):
                return candidate
    return Path("/proc/vmstat")
