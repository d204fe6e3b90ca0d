"""What the control plane and the worker say to each other, in frames that start with their length.

The worker takes any number of `Survey`s and `Stage`s, answering with `Surveyed` and `Staged`, then one
`Launch`, answered with a `Report`. Every later byte on stdout is the launcher's. `Failed` may replace any
answer.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import NamedTuple

HOSTS = "127.0.0.1 localhost sandbox\n::1 localhost\n"
WORK = "/work"
HOME = "/tmp/home"
SCRATCH_FOLDERS = (WORK, "/tmp", "/var/tmp", "/dev/shm")
_LENGTH_BYTES = 4


class Stage(NamedTuple):
    """Bring the files to `tree`. The frames of a pack follow, then an empty frame."""

    algorithm: str
    previous: str | None  # The tree that is there now.
    tree: str
    forget: list[str]  # Objects of the previous tree that this one lacks.
    loose: bool  # Only loose objects can be forgotten later.
    date: int  # The mtime of every file. For a first tree, the earliest that will do.


class Staged(NamedTuple):
    tree: str
    date: int


class Survey(NamedTuple):
    """Say whether the files are still the ones that were staged."""


class Surveyed(NamedTuple):
    fingerprint: str


class Launch(NamedTuple):
    """Apply the diff, which is the next frame, and become the launcher if that gives `tree`."""

    paths: list[str]
    tree: str
    command: list[str]
    env: dict[str, str]
    copies: dict[str, str]  # Target to source.
    read_only: list[str]
    ignored: list[str]  # The configured folders that lie in the tree.
    date: int  # As it was staged.


class Report(NamedTuple):
    tree: str
    files: dict[str, str | None]
    not_started: str | None


class Failed(NamedTuple):
    reason: str


_KINDS = {kind.__name__: kind for kind in (Stage, Staged, Survey, Surveyed, Launch, Report, Failed)}


def frame(data: bytes) -> bytes:
    return len(data).to_bytes(_LENGTH_BYTES, "big") + data


def read_frame(read: Callable[[int], bytes]) -> bytes:
    """`read` gives as many bytes as it is asked for, and fewer only at the end."""
    head = read(_LENGTH_BYTES)
    size = int.from_bytes(head, "big")
    data = read(size)
    if len(head) < _LENGTH_BYTES or len(data) < size:
        raise EOFError
    return data


def encode(message: Stage | Staged | Survey | Surveyed | Launch | Report | Failed) -> bytes:
    return frame(json.dumps([type(message).__name__, *message]).encode())


def read_message(read: Callable[[int], bytes]) -> object:
    kind, *fields = json.loads(read_frame(read))
    return _KINDS[kind](*fields)
