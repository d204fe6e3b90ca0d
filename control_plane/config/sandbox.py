"""The sections that govern sandboxes and launchers."""

import os
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from control_plane.config.section import Section

SandboxKind = Literal["bwrap", "docker", "kubernetes"]
Command = Annotated[list[str], Field(min_length=1)]
VariableName = Annotated[str, Field(pattern=r"^[^=\x00]+$")]
VariableValue = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_RESERVED = ("/work/.git", "/proc", "/dev", "/sys")


def _cores() -> int:
    """Those that this process may use."""
    return os.process_cpu_count() or 1


class SandboxConfig(Section):
    kind: SandboxKind = "bwrap"
    """Where launchers run: `bwrap`, `docker` or `kubernetes`. `init` writes its choice here."""
    image: str = "uni-gate-worker:1"
    """The image for `docker`. It needs `python3` and `git`."""
    base_image: str = "python:3.15-slim"
    """What `init` builds `image` from, if that is missing."""
    parallel: PositiveInt = Field(default_factory=_cores)
    """How many landings run at once. The default is the number of cores."""
    spares: NonNegativeInt = 2
    """How many sandboxes the server starts ahead of their approval. Each is still used once."""
    idle_seconds: PositiveFloat = 600
    """How long a spare sandbox waits for a job before it is removed."""


class Folder(Section):
    source: Path
    """A folder on the host, absolute or relative to the repository."""
    target: str
    """Where the launcher sees it, absolute or relative to the tree's root."""

    @field_validator("target")
    @classmethod
    def _names_a_free_place(cls, target: str) -> str:
        path = PurePosixPath("/work", target)
        if ".." in path.parts or any(odd in target for odd in ("//", "\0", "\n")):
            raise ValueError("a target may not hold `..`, `//` or a line break")
        if str(path) in ("/", "/work", "/tmp", "/var/tmp") or any(map(path.is_relative_to, _RESERVED)):
            raise ValueError(f"{path} belongs to the sandbox; choose another folder")
        return target


class LauncherConfig(Section):
    timeout_seconds: PositiveFloat = 600
    """How long a launcher may run."""
    memory_mib: PositiveInt = 2048
    """Memory for the launcher and all its children."""
    processes: PositiveInt = 512
    """Processes and threads."""
    disk_mib: PositiveInt = 2048
    """Scratch disk: all that the launcher writes, and its `copies`."""
    output_mib: PositiveInt = 16
    """Stdout and stderr together."""
    report_mib: PositiveInt = 32
    """The JUnit XML that the launcher writes to `$UNI_JUNIT_XML`."""
    allow_ptrace: bool = False
    """Let launchers trace their own processes, as `-fsanitize=address` does. Docker always lets them."""
    commands: dict[str, Command] = {}
    """Glob to command, such as `"*.rb" = ["ruby"]`. Tried before the defaults; the path is appended."""
    env: dict[VariableName, VariableValue] = {}
    """Environment variables for launchers. `$PATH` in a `PATH` stands for the sandbox's own."""
    read_only: list[Folder] = []
    """Folders that launchers may read, each `{source, target}`."""
    copies: list[Folder] = []
    """Folders of which each launcher gets its own writable copy, each `{source, target}`."""
