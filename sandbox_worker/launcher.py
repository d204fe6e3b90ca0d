"""Getting ready for the launcher, and becoming it."""

from __future__ import annotations

import os
import re
import resource
import signal
from contextlib import suppress
from typing import NoReturn

from sandbox_worker.messages import HOME, WORK, Launch

CANNOT_EXECUTE = 126


def furnish(order: Launch) -> None:
    os.makedirs(HOME, exist_ok=True)
    # In a container, the tree's top folder may belong to root.
    with open(f"{HOME}/.gitconfig", "w") as file:
        file.write(f"[safe]\ndirectory = {WORK}\n")
    for folder in order.read_only:
        os.scandir(folder).close()  # One that is closed to this user must not pass for a failed test.


def environment(chosen: dict[str, str]) -> dict[str, str]:
    """The sandbox's own variables, which for a container are the image's, under the chosen ones."""
    env = {**os.environ, "HOME": HOME, "PWD": WORK, **chosen}
    env["PATH"] = env.get("PATH", "$PATH").replace("$PATH", os.environ.get("PATH", os.defpath))
    env.setdefault("LANG", "C.UTF-8")
    return env


def _find(program: str, env: dict[str, str]) -> str | None:
    places = [program] if "/" in program else [os.path.join(each, program) for each in os.get_exec_path(env)]
    return next((path for path in places if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def _first_line(path: str) -> bytes:
    with suppress(PermissionError), open(path, "rb") as file:
        return file.readline(256).rstrip(b"\n")
    return b""


def why_not_startable(command: list[str], env: dict[str, str]) -> str | None:
    path = _find(command[0], env)
    if path is None:
        return f"The sandbox has no program {command[0]!r}."
    line = _first_line(path)
    # Only blanks separate words here: the kernel takes a CR as part of the name.
    words = re.split(r"[ \t]+", os.fsdecode(line[2:]).strip(" \t"), maxsplit=1)
    if line.startswith(b"#!") and words[0]:
        if _find(words[0], env) is None:
            return f"The sandbox has no interpreter {words[0]!r}, which the first line of {path!r} names."
        command = words
    name = _program_behind_env(command)
    if name is None or _find(name, env):
        return None
    advice = " A `#!` line needs `env -S` to pass options." if len(name.split()) > 1 else ""
    return f"The sandbox has no interpreter {name!r}.{advice}"


def _program_behind_env(command: list[str]) -> str | None:
    """What `env` would look for. None for another command, or if only running it could tell."""
    program, *words = command
    if os.path.basename(program) != "env" or not words:
        return None
    if split := re.match(r"-S|--split-string=", words[0]):
        words = words[0][split.end() :].split() + words[1:]
    for word in words:
        if word.startswith(("-", "PATH=")) or re.search(r"""[$'"\\]""", word):
            return None
        if "=" not in word:
            return word
    return None


def limit(processes: int) -> None:
    """For a runtime that has no process limit of its own."""
    allowed = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    most = processes if allowed == resource.RLIM_INFINITY else min(processes, allowed)
    resource.setrlimit(resource.RLIMIT_NPROC, (most, most))


def become(command: list[str], env: dict[str, str]) -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")  # When memory runs out, the launcher goes before anything else does.
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)  # What Python or the server ignores would stay ignored.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    path = _find(command[0], env) or command[0]
    line = _first_line(path)
    try:
        if line and not line.startswith((b"#!", b"\x7fELF")):
            os.execve("/bin/sh", ["sh", path, *command[1:]], env)  # As a shell would.
        os.execve(path, command, env)
    except OSError as error:
        os.write(2, os.fsencode(f"uni-gate: cannot execute {command[0]}: {error.strerror}\n"))
        os._exit(CANNOT_EXECUTE)
