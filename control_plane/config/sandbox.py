"""The sections that govern sandboxes and launchers."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from control_plane.config.section import Section

SandboxKind = Literal["bwrap", "docker", "kubernetes"]
Command = Annotated[list[str], Field(min_length=1)]


class SandboxConfig(Section):
    kind: SandboxKind = "bwrap"
    """Where launchers run: `bwrap`, `docker` or `kubernetes`. `init` writes its choice here."""
    image: str = "uni-gate-worker:1"
    """The image for `docker`. It needs `python3` and `git`."""
    base_image: str = "python:3.12-slim"
    """What `init` builds `image` from, if that is missing."""
    parallel: PositiveInt = Field(default_factory=lambda: len(os.sched_getaffinity(0)))
    """How many landings run at once. The default is the number of cores."""


class Folder(Section):
    source: Path
    """A folder on the host, absolute or relative to the repository."""
    target: str
    """Where the launcher sees it, absolute or relative to the tree's root."""


class LauncherConfig(Section):
    timeout_seconds: PositiveFloat = 600
    """How long a launcher may run."""
    memory_mib: PositiveInt = 2048
    """Memory for the launcher and all its children."""
    processes: PositiveInt = 512
    """Processes and threads."""
    disk_mib: PositiveInt = 2048
    """Scratch disk."""
    output_mib: PositiveInt = 16
    """Stdout and stderr together."""
    commands: dict[str, Command] = {}
    """Glob to command, such as `"*.rb" = ["ruby"]`. Tried before the defaults; the path is appended."""
    env: dict[str, str] = {}
    """Environment variables for launchers."""
    read_only: list[Folder] = []
    """Folders that launchers may read, each `{source, target}`."""
    copies: list[Folder] = []
    """Folders of which each launcher gets its own writable copy, each `{source, target}`."""
