"""Telling whether a snapshot is still as it was built, without reading its files."""

from __future__ import annotations

import hashlib
import os

_BOOT = "/proc/sys/kernel/random/boot_id"
_OBJECTS = "./.git/objects"  # Git checks their content as it reads them, so their names will do.


def fingerprint() -> str:
    """It differs after any write to a file, which sets a ctime that nobody can set back.

    It also differs after a reboot, since what had not reached the disk by then may be lost.
    """
    with open(_BOOT, "rb") as file:
        facts = [file.read().decode()]
    folders = ["."]
    for folder in folders:
        has_dates = not folder.startswith(_OBJECTS)
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    facts.append(entry.path)
                    folders.append(entry.path)
                elif has_dates:
                    facts.append(f"{entry.path} {entry.stat(follow_symlinks=False).st_ctime_ns}")
                else:
                    facts.append(entry.path)
    return hashlib.sha256(os.fsencode("\0".join(sorted(facts)))).hexdigest()
