"""Whether one bubblewrap can start inside another. Under Ubuntu's AppArmor profile it cannot."""

import subprocess
from functools import cache
from pathlib import Path

from control_plane.errors import SandboxFault
from control_plane.sandboxes.bwrap.command import Layout, find_system, outer_arguments, without_root
from control_plane.text import one_line

OR_DOCKER = "Or use Docker, with `uni-gate init --sandbox docker`."
_TRIAL = ("--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "true")
# A kernel setting, the value with which it stops bubblewrap, and the fix.
_RESTRICTIONS = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04 and later, so bwrap needs one profile, "
        "and only one. Load Ubuntu's `bwrap-userns-restrict`, by the steps in docs/sandboxes.md.",
    ),
    ("kernel/unprivileged_userns_clone", "0", "Run `sudo sysctl kernel.unprivileged_userns_clone=1`."),
    ("user/max_user_namespaces", "0", "Run `sudo sysctl user.max_user_namespaces=15000`."),
)


@cache
def can_nest(program: str) -> bool:
    """Raises SandboxFault where even one cannot start."""
    system = find_system()
    nested = outer_arguments(system, Layout([], [], 1 << 20, None, False), program)
    for start in (nested, without_root(program)):
        trial = subprocess.run(
            [*start, *_TRIAL], env={"PATH": system.path}, cwd="/", capture_output=True, text=True, check=False
        )
        if trial.returncode == 0:
            return start is nested
    raise SandboxFault(
        f"bubblewrap cannot make a sandbox here: {one_line(trial.stderr.strip())}.",
        f"{fix_for_namespaces(Path('/proc/sys'))} {OR_DOCKER}",
    )


def fix_for_namespaces(settings: Path) -> str:
    for name, stops, fix in _RESTRICTIONS:
        if (settings / name).exists() and (settings / name).read_text().strip() == stops:
            return fix
    return "It needs user namespaces, which most containers forbid: run uni-gate on the host."
