"""Starting the product as a fork of a process that has its imports done, which would take most of a test.

It is still a process of its own, with its own environment and signals. Benchmarks never use it.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

UNI_GATE = [sys.executable, "-P", "-m", "control_plane"]
_READ_AFTER_THE_IMPORTS = ("UNI_", "NO_COLOR", "PYTEST_")
_processes, _preloaded_under = multiprocessing.get_context("forkserver"), None


class Code(list):
    """A command that runs some Python, which ends by calling the product's `main`."""

    def __init__(self, code):
        super().__init__([sys.executable, "-c", code])
        self.code = code


def allow():
    global _preloaded_under
    _processes.set_forkserver_preload(["tests.support.preloaded"])
    _preloaded_under = _read_at_the_start(os.environ)


def can_stand_in_for(command, env):
    is_ours = command == UNI_GATE or isinstance(command, Code)
    return is_ours and _preloaded_under == _read_at_the_start(env) == _read_at_the_start(os.environ)


def _read_at_the_start(env):
    return {name: value for name, value in env.items() if not name.startswith(_READ_AFTER_THE_IMPORTS)}


class Fork:
    """As much of a `Popen` as the tests use. It leads a new session. Its streams are paths."""

    def __init__(self, command, arguments, cwd, env, streams):
        code = getattr(command, "code", "from control_plane.cli.main import main; main()")
        self._process = _processes.Process(target=_become, args=(code, arguments, cwd, dict(env), streams))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("uni-gate", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)


def run(command, arguments, cwd, env, stdin):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin)
        status = Fork(command, arguments, cwd, env, streams).wait()
        return subprocess.CompletedProcess(arguments, status, *(path.read_text() for path in streams[1:]))


def _become(code, arguments, cwd, env, streams):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams):
        opened = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT if number else os.O_RDONLY)
        os.dup2(opened, number)
        os.set_inheritable(number, True)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["uni-gate", *arguments]
    exec(code, {})
