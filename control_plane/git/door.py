"""The one module that runs git, always in an environment that we chose."""

import os
import select
import subprocess
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import PIPE
from typing import IO, Any, NamedTuple

from control_plane.errors import GateError
from control_plane.text import decode, encode, one_line

_USERS_ENVIRONMENT = dict(os.environ)
# GitPython hands the whole process environment to git, and first does so while it is imported.
for _name in [name for name in os.environ if name.startswith("GIT_")]:
    del os.environ[_name]

import git  # noqa: E402

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.warnAmbiguousRefs": "false",
    "core.quotePath": "false",
    "gc.auto": "0",
    "protocol.allow": "never",
    "safe.directory": "*",  # The check guards against a repository's commands, and we run none.
}
_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": f"{os.devnull}/none",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "MALLOC_TRIM_THRESHOLD_": str(16 << 20),  # Or glibc hands zlib's buffers back after every object.
}
_CHECK_THE_DISK = "Check the disk's free space and the repository's permissions, then run `uni-gate doctor`."


class GitFault(GateError):
    """Git or the disk failed, which says nothing about what was asked."""


class GitError(GitFault):
    def __init__(self, command: str, stderr: str, how_to_fix: str = _CHECK_THE_DISK) -> None:
        super().__init__(f"git {command} failed: {one_line(stderr.strip()[:500])}", how_to_fix)


class MissingObject(GitFault):
    def __init__(self, oid: str) -> None:
        super().__init__(
            f"The repository lacks object {oid}.", "Fetch it, or run `git fsck` to find the damage."
        )


class Completed(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


class Git:
    """Git, fixed to one folder and one environment. Safe to share between threads."""

    def __init__(
        self, folder: Path, environment: Mapping[str, str], settings: Mapping[str, str] | None = None
    ) -> None:
        config = _SETTINGS | dict(settings or {})
        self._git: Any = git.Git(folder)
        self._git.update_environment(**(_ENVIRONMENT | dict(environment)), GIT_CONFIG_COUNT=str(len(config)))
        for number, (key, value) in enumerate(config.items()):
            self._git.update_environment(
                **{f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            )
        # GitPython refuses options such as `--template`, in case a user gave them. Ours are all literals.
        self._execute: Any = partial(self._git.execute, allow_unsafe_options=True)
        self._batch: Any = None
        self._batch_lock = threading.Lock()

    def attempt(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> Completed:
        with _as_file(stdin) as source:
            status, stdout, stderr = self._execute(
                ["git", *args],
                istream=source,
                env=env,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        return Completed(status, stdout, stderr)

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.status:
            raise GitError(args[0], done.stderr)
        return done.stdout

    def line(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return decode(self.run(*args, stdin=stdin, env=env)).removesuffix("\n")

    def stream(self, *args: str, stdin: bytes = b"") -> Generator[bytes]:
        """Output in pieces, for what may not fit in memory."""
        with _as_file(stdin) as source:
            running = self._execute(["git", *args], istream=source, as_process=True)
        with running.proc as process:
            yield from iter(lambda: process.stdout.read(1 << 20), b"")
            stderr = process.stderr.read()
        if process.returncode:
            raise GitError(args[0], decode(stderr))

    def update_refs_in_steps(
        self, reason: str, commands: bytes, while_locked: Callable[[], None], inherited: int
    ) -> Completed:
        """`while_locked` is called when git holds its locks, and has changed nothing yet."""
        command = ["git", "update-ref", "-m", reason, "--stdin"]
        running = self._execute(command, istream=PIPE, as_process=True, pass_fds=[inherited])
        with running.proc as process:
            with suppress(BrokenPipeError):
                process.stdin.write(b"start\n" + commands + b"prepare\n")
                process.stdin.flush()
            if is_locked := any(line == b"prepare: ok\n" for line in process.stdout):
                while_locked()
            stdout, stderr = process.communicate(b"commit\n" if is_locked else None)
        return Completed(process.returncode, stdout, decode(stderr))

    def header(self, name: str) -> tuple[str, str, int] | None:
        """The id, kind and size of what `name` points at now."""
        fields, _ = self._ask("info", name)
        return (fields[0], fields[1], int(fields[2])) if fields else None

    def read(self, oid: str) -> bytes:
        fields, content = self._ask("contents", oid)
        if not fields:
            raise MissingObject(oid)
        return content

    def _ask(self, command: str, name: str) -> tuple[list[str], bytes]:
        """Ask a git that stays running. GitPython's own reader knows only SHA-1."""
        if name.split() != [name]:
            return [], b""
        with self._batch_lock:
            # Twice, since the process dies when Ctrl-C reaches the whole group.
            for _ in range(2):
                self._batch = self._batch or self._execute(
                    ["git", "cat-file", "--batch-command"], istream=PIPE, as_process=True
                )
                with suppress(BrokenPipeError, EOFError):
                    return _exchange(self._batch.proc, command, name)
                stderr = self._stop_batch()
            raise GitError("cat-file", stderr)

    def _stop_batch(self) -> str:
        batch, self._batch = self._batch, None
        return decode(batch.proc.communicate()[1]) if batch else ""

    def restart(self) -> None:
        """Replace the git that stays running, if there is one, while nobody waits for it."""
        if self._batch:
            self.close()
            self.header("HEAD")

    def version(self) -> tuple[int, ...]:
        return tuple(self._git.version_info)

    def close(self) -> None:
        with self._batch_lock:
            self._stop_batch()


def push_as_the_user(folder: Path, remote: str, refspecs: Sequence[str]) -> bool:
    """The one git that has the user's own config, credentials and terminal, as their `git push` would."""
    command = ["git", "push", "--atomic", "--no-follow-tags", "--", remote, *refspecs]
    environment = {
        name: value for name, value in _USERS_ENVIRONMENT.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")
    }
    return subprocess.run(command, cwd=folder, env=environment, check=False).returncode == 0


def _exchange(process: Any, command: str, name: str) -> tuple[list[str], bytes]:
    os.write(process.stdin.fileno(), encode(f"{command} {name}\n"))
    fields = decode(process.stdout.readline()).split()
    if not fields:
        raise EOFError
    if len(fields) < 3:
        # A broken ref earns a warning at each asking, which would fill the pipe in time.
        os.set_blocking(process.stderr.fileno(), False)
        process.stderr.read()
        return [], b""
    if command == "info":
        return fields, b""
    content = process.stdout.read(int(fields[2]))
    if not process.stdout.read(1):
        raise EOFError
    return fields, content


def _as_file(data: bytes) -> IO[bytes]:
    """A pipe, since a temporary file would cost each call a visit to the disk."""
    readable, writable = os.pipe()

    def fill() -> None:
        with suppress(BrokenPipeError), os.fdopen(writable, "wb") as sink:  # Git need not read it all.
            sink.write(data)

    if len(data) <= select.PIPE_BUF:
        fill()
    else:
        threading.Thread(target=fill, name="git-input", daemon=True).start()
    return os.fdopen(readable, "rb", buffering=0)
