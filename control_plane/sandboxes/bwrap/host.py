"""Whether this machine can run bubblewrap sandboxes, and how well."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from control_plane.errors import GateError
from control_plane.sandboxes.bwrap import memory
from control_plane.sandboxes.bwrap.command import Layout, find_system, outer_arguments
from control_plane.sandboxes.bwrap.runtime import can_limit_processes, has_overlays, installed, numbers
from control_plane.sandboxes.seccomp import MACHINES
from control_plane.text import one_line

_OLDEST = (0, 8)  # For a tmpfs of limited size.
_OR_DOCKER = "Or use Docker, with `uni-gate init --sandbox docker`."
# A kernel setting, the value with which it stops bubblewrap, and the fix.
_RESTRICTIONS = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04 and later. "
        "Give bwrap the profile in docs/sandboxes.md.",
    ),
    ("kernel/unprivileged_userns_clone", "0", "Run `sudo sysctl kernel.unprivileged_userns_clone=1`."),
    ("user/max_user_namespaces", "0", "Run `sudo sysctl user.max_user_namespaces=15000`."),
)


def check() -> None:
    program, version = installed()
    if numbers(version) < _OLDEST:
        raise GateError(f"bubblewrap {version} is too old.", f"Install 0.8 or newer. {_OR_DOCKER}")
    if platform.machine() not in MACHINES:
        raise GateError(f"There is no seccomp filter for {platform.machine()}.", "Use the `docker` sandbox.")
    system = find_system()
    for needed in ("git", *(["setpriv"] if os.geteuid() == 0 else [])):
        if not shutil.which(needed, path=system.path):
            raise GateError(
                f"Sandboxes need `{needed}` under /usr, and it is not there.",
                f"Install it with the system's package manager. {_OR_DOCKER}",
            )
    inner = ["--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    command = outer_arguments(system, Layout([], [], 1 << 20, None, False), program) + inner
    trial = subprocess.run(command, env={"PATH": system.path}, capture_output=True, text=True, check=False)
    if trial.returncode:
        raise GateError(
            f"bubblewrap cannot make a sandbox here: {one_line(trial.stderr.strip())}.",
            f"{fix_for_namespaces(Path('/proc/sys'))} {_OR_DOCKER}",
        )


def fix_for_namespaces(settings: Path) -> str:
    for name, stops, fix in _RESTRICTIONS:
        if (settings / name).exists() and (settings / name).read_text().strip() == stops:
            return fix
    return "It needs user namespaces, which most containers forbid: run uni-gate on the host."


def advice() -> list[str]:
    version = installed()[1]
    findings = {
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
