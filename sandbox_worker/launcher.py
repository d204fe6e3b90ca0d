"""Getting ready for the launcher, and becoming it."""

from __future__ import annotations

import os
import resource
import signal
import subprocess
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
    for target, source in order.copies.items():
        os.makedirs(target, exist_ok=True)
        copy = ["cp", "-RPp", f"{source}/.", target]
        done = subprocess.run(copy, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if done.returncode:
            raise OSError(f"{target} could not be copied: {done.stderr[:500]}")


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


def why_not_startable(program: str, env: dict[str, str]) -> str | None:
    path = _find(program, env)
    if path is None:
        return f"The sandbox has no program {program!r}."
    line = _first_line(path)
    # Only blanks separate words here: the kernel takes a CR as part of the name.
    words = [os.fsdecode(word) for word in line[2:].replace(b"\t", b" ").split(b" ") if word]
    if not line.startswith(b"#!") or not words:
        return None
    needed = words[:1]
    if os.path.basename(words[0]) == "env":
        needed += [word for word in words[1:] if word != "-S"][:1]
    for name in needed:
        if not name.startswith("-") and "=" not in name and _find(name, env) is None:
            return f"The sandbox has no interpreter {name!r}, which the first line of {program!r} names."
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
