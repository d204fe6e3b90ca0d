"""Fetching what a launcher left at UNI_JUNIT_XML. This source is sent along with a first process's."""

import binascii
import errno
import itertools
import os
import stat

JUNIT_FOLDER, JUNIT_NAME = "/tmp", "uni-junit.xml"
_MOST_NAMES = 20000


def read_junit(folder: int, limit: int) -> "list[bytes] | str":
    """The file, or each XML file of a folder. Text says why they cannot be read. Follows no link."""
    try:
        return _documents(folder, JUNIT_NAME, limit, may_be_folder=True)
    except FileNotFoundError:
        return []
    except OSError as error:
        return "is a link" if error.errno == errno.ELOOP else f"cannot be opened ({error.strerror})"
    except ValueError as error:
        return str(error)


def _documents(folder: int, name: str, room: int, may_be_folder: bool) -> "list[bytes]":
    opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        status = os.fstat(opened)
        if stat.S_ISREG(status.st_mode):
            if status.st_size > room:
                raise ValueError("is larger than `launcher.report_mib` allows")
            with open(opened, "rb", closefd=False) as file:
                return [file.read(status.st_size)]
        if not (may_be_folder and stat.S_ISDIR(status.st_mode)):
            raise ValueError("is not a plain file")
        with os.scandir(opened) as listing:
            names = [entry.name for entry in itertools.islice(listing, _MOST_NAMES + 1)]
        if len(names) > _MOST_NAMES:
            raise ValueError(f"is a folder of more than {_MOST_NAMES:,} files")
        found: list[bytes] = []
        for each in sorted(name for name in names if name.lower().endswith(".xml")):
            found += _documents(opened, each, room, may_be_folder=False)
            room -= len(found[-1])
        return found
    finally:
        os.close(opened)


def junit_line(limit: "int | str") -> str:
    """`read_junit`'s answer as one line, for `from_junit_line`."""
    found = read_junit(os.open(JUNIT_FOLDER, os.O_PATH), int(limit))
    if isinstance(found, str):
        return f"!{found}"
    return "".join(f",{binascii.b2a_base64(each, newline=False).decode()}" for each in found)


def from_junit_line(line: str) -> "list[bytes] | str":
    if line.startswith("!"):
        return line[1:]
    return [binascii.a2b_base64(each) for each in line.split(",")[1:]]
