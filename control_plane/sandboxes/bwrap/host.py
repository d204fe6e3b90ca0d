"""Whether this machine can run bubblewrap sandboxes, and how well."""

import os
import platform
import shutil

from control_plane.errors import GateError
from control_plane.sandboxes.bwrap import memory
from control_plane.sandboxes.bwrap.command import find_system
from control_plane.sandboxes.bwrap.nesting import OR_DOCKER, can_nest
from control_plane.sandboxes.bwrap.runtime import can_limit_processes, has_overlays, installed, numbers
from control_plane.sandboxes.seccomp import MACHINES

_OLDEST = (0, 8)  # For a tmpfs of limited size.


def check() -> None:
    program, version = installed()
    if numbers(version) < _OLDEST:
        raise GateError(f"bubblewrap {version} is too old.", f"Install 0.8 or newer. {OR_DOCKER}")
    if platform.machine() not in MACHINES:
        raise GateError(f"There is no seccomp filter for {platform.machine()}.", "Use the `docker` sandbox.")
    system = find_system()
    for needed in ("git", *(["setpriv"] if os.geteuid() == 0 else [])):
        if not shutil.which(needed, path=system.path):
            raise GateError(
                f"Sandboxes need `{needed}` under /usr, and it is not there.",
                f"Install it with the system's package manager. {OR_DOCKER}",
            )
    can_nest(program)


def advice() -> list[str]:
    program, version = installed()
    findings = {
        "One bubblewrap cannot start inside another here, as under Ubuntu's AppArmor profile, so each "
        "landing checks out the whole tree. docs/sandboxes.md says how to make large repositories faster.": (
            not can_nest(program)
        ),
        f"bubblewrap {version} has no overlays, so each landing checks out the whole tree. "
        "Install 0.11 or newer to make large repositories faster.": not has_overlays(),
        "Before Linux 5.14, `launcher.processes` is not enforced. Upgrade, or use Docker.": (
            not can_limit_processes()
        ),
        "This kernel lacks CONFIG_PROC_CHILDREN, so `launcher.memory_mib` is not enforced. Use Docker.": (
            not memory.can_measure()
        ),
    }
    return [finding for finding, applies in findings.items() if applies]
