"""A container's first process, which answers each line on stdin with a line, and ends when stdin does.

Its real user is not the launcher's, which therefore can neither signal it nor speak for it.
"""

import os
import signal
import sys


def hide(path: str) -> str:
    os.mkdir(path, 0o700)
    return ""


def write(path: str, *lines: str) -> str:
    with open(path, "w") as file:
        print(*lines, sep="\n", file=file)
    os.chmod(path, 0o644)
    return ""


def give(user: str, *paths: str) -> str:
    """Parents come before their children."""
    for path in paths:
        os.makedirs(path, exist_ok=True)
        os.chown(path, int(user), int(user))
    return ""


def empty(path: str) -> str:
    # Unlike shutil.rmtree, this copes with any depth.
    os.spawnlp(os.P_WAIT, "find", "find", path, "-mindepth", "1", "-delete")
    return ""


def main() -> None:
    user, launcher = map(int, sys.argv[1:])
    if user:
        os.setresuid(user, launcher, user)  # So that it can read the launcher's report, whatever its mode.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the launcher's orphans.
    for line in sys.stdin:
        name, *arguments = line.rstrip("\n").split("\0")
        print(globals()[name](*arguments), flush=True)


if __name__ == "__main__":
    main()
