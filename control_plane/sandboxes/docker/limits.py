"""The limits that a container's receipt may claim: those that the engine promises and the container shows."""

from collections.abc import Mapping
from typing import Any

from control_plane.config.sandbox import LauncherConfig
from control_plane.config.section import MIB
from control_plane.errors import SandboxFault
from control_plane.sandboxes.docker.engine import Container
from sandbox_worker.messages import SCRATCH_FOLDERS

INIT = 1  # The first process counts against the limit.
_FILTERING = 2

Limits = dict[str, int | str]


def promised(info: Mapping[str, Any], launcher: LauncherConfig) -> Limits:
    """An engine that lacks a cgroup controller drops the limit with only a warning."""
    limits: Limits = {"network": "none", "disk_mib": launcher.disk_mib, "disk_by": "tmpfs"}
    if info.get("MemoryLimit"):
        limits |= {"memory_mib": launcher.memory_mib, "memory_by": "cgroup"}
    if info.get("PidsLimit"):
        limits |= {"processes": launcher.processes, "processes_by": "cgroup"}
    if any("seccomp" in each and "unconfined" not in each for each in info.get("SecurityOptions") or []):
        limits["seccomp"] = "on"
    return limits


def require_in_force(container: Container, limits: Limits) -> None:
    """Engines that speak Docker's API take some options that they do not apply."""
    words = container.ask("limits_in_force", *SCRATCH_FOLDERS).split()
    seen = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    holds = {
        "disk_mib": seen["disk"] == int(limits["disk_mib"]) * MIB,
        "memory_mib": seen.get("memory") == int(limits.get("memory_mib", 0)) * MIB,
        "processes": seen.get("processes") == int(limits.get("processes", 0)) + INIT,
        "seccomp": seen.get("seccomp") == _FILTERING,
    }
    if missing := [name for name, is_held in holds.items() if name in limits and not is_held]:
        raise SandboxFault(
            f"The engine started a container that does not show these limits: {', '.join(missing)}.",
            "Give a rootless engine the `memory` and `pids` controllers of cgroup v2, and use a runtime "
            "that shows a container its cgroup, as runc does. Or use the `bwrap` sandbox.",
        )
