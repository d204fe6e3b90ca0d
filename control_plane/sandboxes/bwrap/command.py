"""The bubblewrap command line.

There are two bubblewraps. The outer one mounts a tmpfs of limited size, and gathers folders that the
sandbox's user could not reach on the host. The inner one, which is never root, builds the sandbox from those.
Where they cannot nest, a single one builds the sandbox on that tmpfs, with no snapshot.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from control_plane.sandboxes.accounts import account_files
from control_plane.sandboxes.folders import Mount
from sandbox_worker.messages import HOSTS, WORK

# Whom a root server's sandboxes run as on the host. Debian and systemd both leave this id unassigned.
HOST_USER = 65521
LAUNCHER_USER = 1000
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
_ETC = (
    *("alternatives", "fonts", "java*", "ld.so.cache", "localtime", "mime.types", "os-release"),
    *("protocols", "services", "ssl/certs", "ssl/openssl.cnf"),
    # Only parts of these, since Maven's settings.xml may hold passwords, and Chromium's apikeys keys.
    *(
        "maven/m2.conf",
        "maven/logging",
        "chromium.d/README",
        "chromium.d/default-flags",
        "chromium.d/dev-shm",
    ),
)
_DEVICES = ("full", "null", "random", "tty", "urandom", "zero")
_DEVICE_LINKS = ("fd", "ptmx", "pts", "stderr", "stdin", "stdout")
WRITTEN_FILES = {
    f"/etc/{name}": text for name, text in (account_files(LAUNCHER_USER) | {"hosts": HOSTS}).items()
}


class System(NamedTuple):
    """The host's toolchain."""

    folders: list[Mount]
    links: dict[str, str]
    path: str


class Layout(NamedTuple):
    mounts: Sequence[Mount]
    masks: Sequence[str]
    disk_bytes: int
    snapshot: Path | None
    writes_snapshot: bool


def find_system() -> System:
    top = [Path("/", name) for name in _SYSTEM]
    links = {str(path): str(path.readlink()) for path in top if path.is_symlink()}
    found = [path for path in top if str(path) not in links]
    found += [path for pattern in _ETC for path in Path("/etc").glob(pattern)]
    path = SYSTEM_PATH
    python = shutil.which("python3", path=path)
    if not (python and Path(python).resolve().is_relative_to("/usr")):
        found += [Path(sys.base_prefix, name) for name in ("bin", "lib")]
        path = f"{sys.base_prefix}/bin:{path}"
    return System([Mount(each.resolve(), str(each)) for each in found if each.exists()], links, path)


def outer_arguments(system: System, layout: Layout, bwrap: str) -> list[str]:
    """Up to the inner bubblewrap's name."""
    words = [bwrap, "--unshare-pid", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
    # The kernel gives the inner one a /proc only while one without covered parts is in sight.
    words += ["--bind", "/proc", "/whole-proc", "--dir", "/tmp", "--ro-bind", bwrap, "/bwrap"]
    words += _links(system) + _read_only(system.folders)
    words += ["--perms", "0777", "--size", str(layout.disk_bytes), "--tmpfs", "/scratch"]
    for name in ("tmp", "var-tmp", "shm"):
        words += ["--perms", "1777", "--dir", f"/scratch/{name}"]
    for name in ("work", "overlay"):
        words += ["--perms", "0777", "--dir", f"/scratch/{name}"]
    words += _read_only([Mount(each.source, f"/given/{n}") for n, each in enumerate(layout.mounts)])
    if layout.snapshot:
        words += ["--bind" if layout.writes_snapshot else "--ro-bind", str(layout.snapshot), "/snapshot"]
    if os.geteuid() == 0:
        words += ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    return [*words, *without_root("/bwrap")]


def without_root(program: str) -> list[str]:
    if os.geteuid():
        return [program]
    ids = [f"--reuid={HOST_USER}", f"--regid={HOST_USER}", "--clear-groups"]
    return ["setpriv", *ids, "--inh-caps=-all", program]


def inner_arguments(system: System, layout: Layout, files: dict[str, int], seccomp: int) -> list[str]:
    """Up to the worker's command. `files` and `seccomp` are open descriptors."""
    # The worker sets up its loopback with these, and then drops them.
    words = [*_isolation(seccomp), "--cap-add", "CAP_NET_ADMIN", "--cap-add", "CAP_SETPCAP"]
    # The outer one's /dev. `--dev` would nest the worker in a namespace with no say in the network.
    words += ["--proc", "/proc", "--dev-bind", "/dev", "/dev", "--bind", "/scratch/shm", "/dev/shm"]
    words += ["--bind", "/scratch/tmp", "/tmp", "--dir", "/var", "--bind", "/scratch/var-tmp", "/var/tmp"]
    words += _links(system) + _read_only([Mount(Path(each.target), each.target) for each in system.folders])
    words += _written(files)
    if layout.snapshot and not layout.writes_snapshot:
        words += ["--overlay-src", "/snapshot", "--overlay", "/scratch/work", "/scratch/overlay", WORK]
    else:
        words += ["--bind", "/snapshot" if layout.snapshot else "/scratch/work", WORK]
    given = [Mount(Path(f"/given/{n}"), each.target) for n, each in enumerate(layout.mounts)]
    return words + _last_mounts(given, layout.masks, ("/dev", "/"))


def single_arguments(system: System, layout: Layout, files: dict[str, int], seccomp: int) -> list[str]:
    """As `inner_arguments`, with no outer bubblewrap and no capability.

    One bubblewrap cannot mount a tmpfs in two places. So that all scratch folders share one limit, the tmpfs
    is the root itself, and the worker closes the rest of it with Landlock.
    """
    words = [*_isolation(seccomp), "--size", str(layout.disk_bytes), "--tmpfs", "/", "--proc", "/proc"]
    words += ["--dir", "/var", "--dir", "/dev", "--dir", WORK]
    for place in ("/tmp", "/var/tmp", "/dev/shm"):
        words += ["--perms", "1777", "--dir", place]
    # `--dev /dev` would bring a /dev/shm of its own, which has no limit.
    words += ["--dev", "/dev/.own"]
    for name in _DEVICES:
        words += ["--dev-bind", f"/dev/{name}", f"/dev/{name}"]
    for name in _DEVICE_LINKS:
        words += ["--symlink", f".own/{name}", f"/dev/{name}"]
    words += ["--tmpfs", "/etc", *_links(system), *_read_only(system.folders), *_written(files)]
    return words + _last_mounts(layout.mounts, layout.masks, ("/dev/.own", "/etc"))


def _isolation(seccomp: int) -> list[str]:
    words = ["--unshare-all", "--unshare-user", "--uid", str(LAUNCHER_USER), "--gid", str(LAUNCHER_USER)]
    words += ["--hostname", "sandbox", "--die-with-parent", "--new-session", "--seccomp", str(seccomp)]
    return [*words, "--cap-drop", "ALL"]


def _written(files: dict[str, int]) -> list[str]:
    return [word for path, descriptor in files.items() for word in ("--file", str(descriptor), path)]


def _last_mounts(given: Sequence[Mount], masks: Sequence[str], closed: Sequence[str]) -> list[str]:
    # Outermost first, since a configured folder may lie inside the hidden checkout.
    layers = [(mask, ["--tmpfs", mask]) for mask in masks]
    layers += [(mount.target, _read_only([mount])) for mount in given]
    words = [word for _, layer in sorted(layers) for word in layer]
    for place in (*masks, *closed):
        words += ["--remount-ro", place]
    return [*words, "--chdir", WORK, "--"]


def _links(system: System) -> list[str]:
    return [word for path, target in system.links.items() for word in ("--symlink", target, path)]


def _read_only(mounts: Sequence[Mount]) -> list[str]:
    # Left to itself, bubblewrap would make the parents private to the outer user.
    return [
        word
        for source, target in mounts
        for word in ("--dir", str(Path(target).parent), "--ro-bind", str(source), target)
    ]
