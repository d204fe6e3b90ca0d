"""The first process of a pod. Its source goes there ahead of the worker's, so it imports nothing of ours.

It takes the network away, forks the worker, and ends as the launcher does. Just before, it writes a
trailer to both streams. Without that, the pod was cut short or output was lost, and there is no verdict.
Once that has arrived, it sends the launcher's report as one line.
"""

from __future__ import annotations

import ctypes
import os
import resource
import select
import signal
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_SET_DUMPABLE, _SET_SECCOMP, _FILTER_MODE = 4, 22, 2
_STEP_BYTES = 8
_RECEIPT_SECONDS = 20


def _prctl(*arguments: int) -> None:
    words = [ctypes.c_ulong(word) for word in (*arguments, 0, 0, 0)[:5]]
    if ctypes.CDLL(None, use_errno=True).prctl(*words):
        raise OSError(ctypes.get_errno(), f"prctl({arguments[0]}) failed")


def _load_filter(seccomp: bytes) -> None:
    """Many clusters ignore NetworkPolicy, and a restricted pod cannot make a network namespace."""
    code = ctypes.create_string_buffer(seccomp)
    program = ctypes.create_string_buffer(
        struct.pack("HP", len(seccomp) // _STEP_BYTES, ctypes.addressof(code))
    )
    _prctl(_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program))


def _exit_on_hangup() -> None:
    """Stdin closes when the control plane lets go, or dies. The whole pod ends with this process."""
    watch = select.poll()
    watch.register(0, select.POLLHUP)
    watch.poll()
    os._exit(128 + signal.SIGKILL)


def _has_arrived() -> bool:
    return bool(select.select([0], [], [], _RECEIPT_SECONDS)[0] and os.read(0, 1))


def _supervise(
    worker: int, trailer: bytes, last_words: Callable[[], str], report: Callable[[], str]
) -> NoReturn:
    threading.Thread(target=_exit_on_hangup, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(-1, signal.SIGKILL)
        while True:
            os.wait()
    # Only now, when nothing is left that could write there too.
    with open("/dev/termination-log", "w") as file:  # noqa: PTH123
        print(last_words(), file=file)
    for stream in (1, 2):
        os.set_blocking(stream, True)
        os.write(stream, trailer)
    # The runtime drops what is still on its way when a pod ends, so wait to hear that all has arrived.
    if _has_arrived():
        with open(1, "w", closefd=False) as stdout:
            print(report(), file=stdout)
        _has_arrived()
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


def enter(
    seccomp: bytes, trailer: bytes, file_bytes: int, last_words: Callable[[], str], report: Callable[[], str]
) -> None:
    """Returns only in the child, which goes on to be the worker."""
    if os.getpid() != 1:
        raise SystemExit("The pod shares its processes with others.")
    _load_filter(seccomp)
    # The kubelet mounts a writable file of the node's, for the termination message.
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    for name in [name for name in os.environ if name.startswith("KUBERNETES_")]:
        del os.environ[name]
    # With no handler and no tracing, nothing in the pod can reach process 1.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(_SET_DUMPABLE, 0)
    if worker := os.fork():
        _supervise(worker, trailer, last_words, report)
    _prctl(_SET_DUMPABLE, 1)
