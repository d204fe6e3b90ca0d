"""The line of config that a failed run seems to need. Its output is only evidence, so these are advice."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from control_plane.config.load import Config
from control_plane.config.sandbox import Folder, LauncherConfig
from control_plane.sandboxes.bwrap.command import find_system
from control_plane.sandboxes.interface import Run
from control_plane.text import decode

_KEY_OF_LIMIT = {"time": "timeout_seconds", "memory": "memory_mib", "output": "output_mib"}
_KEY_OF_COMPLAINT = {
    r"No space left on device|\bENOSPC\b": "disk_mib",
    r"fork: (retry: )?Resource temporarily unavailable|Cannot fork|can't start new thread": "processes",
}
_TRACING = re.compile(r"LeakSanitizer has encountered a fatal error|(?i:ptrace).*Operation not permitted")
_MISSING = re.compile(r"No such file|NoSuchFile|ENOENT|FileNotFound|: not found")
_IN_ETC = re.compile(r"(?<![\w./-])/etc/\w[\w.+-]*", re.ASCII)
_HOME_OF_A_VENV = re.compile(r"^home *= *(/.*?)\s*$", re.MULTILINE)
_LAST_BYTES = 256 << 10


def config_hints(config: Config, run: Run, checkout: Path, untracked: Collection[str] = ()) -> list[str]:
    """Lines of TOML for the `[launcher]` table. Each replaces that key's line, if there is one.

    `untracked` are the folders at the top of the checkout that the branch lacks.
    """
    launcher = config.launcher
    said = decode(run.stdout[-_LAST_BYTES:] + b"\n" + run.stderr[-_LAST_BYTES:])
    if run.limit_passed:
        return [_doubled(launcher, _KEY_OF_LIMIT[run.limit_passed])]
    if not run.exit_code:
        return []
    hints = [_doubled(launcher, key) for words, key in _KEY_OF_COMPLAINT.items() if re.search(words, said)]
    if run.limits.get("ptrace") == "refused" and _TRACING.search(said):
        hints.append("allow_ptrace = true  # This opens more of the kernel to launchers.")
    complaints = [line for line in said.splitlines() if _MISSING.search(line)]
    wanted = list(_left_in_the_checkout(launcher, complaints, untracked))
    if config.sandbox.kind == "bwrap":
        wanted += _interpreters(checkout, [*launcher.read_only, *launcher.copies, *wanted], complaints)
        wanted += _hidden_in_etc(launcher, complaints)
    if wanted and config.sandbox.kind != "kubernetes":
        folders = _as_toml([*launcher.read_only, *wanted])
        hints.append(f"read_only = {folders}  # Every launcher can read these, so check them for secrets.")
    return hints


def _doubled(launcher: LauncherConfig, key: str) -> str:
    return f"{key} = {round(2 * getattr(launcher, key)) or 1}"


def _left_in_the_checkout(
    launcher: LauncherConfig, complaints: Sequence[str], untracked: Collection[str]
) -> Iterator[Folder]:
    given = {each.target for each in (*launcher.read_only, *launcher.copies)}
    for name in sorted(untracked):
        named = re.compile(rf"(?:/work/|(?<![\w./-])(?:\./)?){re.escape(name)}/")
        if given.isdisjoint((name, f"/work/{name}")) and any(map(named.search, complaints)):
            yield Folder(source=Path(name), target=name)


def _interpreters(checkout: Path, folders: Sequence[Folder], complaints: Sequence[str]) -> list[Folder]:
    """A venv holds only a link to its Python, which pyenv and uv keep outside /usr."""
    shown, prefixes = _shown(folders), set()
    for venv in folders:
        if any(f"{venv.target}/bin/python" in line for line in complaints):
            with suppress(OSError):
                settings = decode((checkout / venv.source.expanduser() / "pyvenv.cfg").read_bytes())
                prefixes |= {Path(home).parent for home in _HOME_OF_A_VENV.findall(settings)}
    return [
        Folder(source=prefix, target=str(prefix))
        for prefix in sorted(prefixes)
        # Without the standard library, it is a folder such as ~/.local, which holds much else.
        if any(prefix.glob("lib/python3*/os.py")) and not any(map(prefix.is_relative_to, shown))
    ]


def _hidden_in_etc(launcher: LauncherConfig, complaints: Sequence[str]) -> Iterator[Folder]:
    # A folder that is shown in part has had its secrets left out on purpose.
    shown = _shown(launcher.read_only)
    named = {path for line in complaints for path in _IN_ETC.findall(line)}
    for path in sorted(named):
        if Path(path).is_dir() and not any(PurePosixPath(each).is_relative_to(path) for each in shown):
            yield Folder(source=Path(path), target=path)


def _shown(folders: Sequence[Folder]) -> list[str]:
    return [mount.target for mount in find_system().folders] + [each.target for each in folders]


def _as_toml(folders: Sequence[Folder]) -> str:
    tables = (f"{{ source = {_quoted(each.source)}, target = {_quoted(each.target)} }}" for each in folders)
    return f"[{', '.join(tables)}]"


def _quoted(path: Path | str) -> str:
    return json.dumps(str(path), ensure_ascii=False)
