"""How recently a sandbox's tree must be dated, so that no read-only folder in it looks newer.

Copies are backdated instead. A read-only folder cannot be, and a build tool would trust its stale files.
"""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from control_plane.errors import SandboxFault
from control_plane.text import quote_path

_CLOCK_SLACK_SECONDS = 2


class TreeDate:
    def __init__(self, hidden: Sequence[Path]) -> None:
        self.earliest = 0  # In seconds since the epoch.
        self._hidden = set(map(str, hidden))
        self._lock = threading.Lock()

    def keep_after(self, folders: Sequence[Path]) -> None:
        date, path = max(self._dates(folders), default=(0, ""))
        if date > time.time() + _CLOCK_SLACK_SECONDS:
            raise SandboxFault(
                f"{quote_path(path)}, in a read-only folder, is dated in the future, "
                "so it would look newer than the tree.",
                "Run `touch` on it, or move its folder from `launcher.read_only` to `launcher.copies`.",
            )
        with self._lock:
            self.earliest = max(self.earliest, int(date) + 1)

    def _dates(self, folders: Sequence[Path]) -> Iterator[tuple[float, str]]:
        waiting = list(map(str, folders))
        for folder in waiting:
            # What is gone or closed to us is so to the launcher too.
            with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.path in self._hidden:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    with suppress(FileNotFoundError):
                        yield entry.stat(follow_symlinks=False).st_mtime, entry.path
