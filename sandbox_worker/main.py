"""The worker: stage the base, apply the diff, report once, and become the launcher."""

from __future__ import annotations

import _socket  # Much quicker to import than `socket`.
import os
import struct
import sys

from sandbox_worker import copies, launcher, loopback, privileges, tree
from sandbox_worker.fingerprint import fingerprint
from sandbox_worker.messages import (
    SCRATCH_FOLDERS,
    WORK,
    Failed,
    Launch,
    Report,
    Stage,
    Staged,
    Surveyed,
    encode,
    read_frame,
    read_message,
)


def main() -> None:
    settings = dict(word.split("=") for word in sys.argv[1:])
    read = sys.stdin.buffer.read
    try:
        _confine(settings)
        os.umask(0o022)
        os.chdir(WORK)
        while not isinstance(order := read_message(read), Launch):
            if isinstance(order, Stage):
                _answer(Staged(order.tree, tree.stage(order, iter(lambda: read_frame(read), b""))))
            else:
                _answer(Surveyed(fingerprint()))
        _launch(order, read_frame(read), int(settings.get("processes", 0)))
    except EOFError:
        pass  # The control plane has no more use for this sandbox.
    except (OSError, tree.GitFailed) as error:
        _answer(Failed(str(error)))


def _confine(settings: dict[str, str]) -> None:
    """Each runtime asks for what it cannot do itself."""
    if "user" in settings:
        loopback.add_addresses(loopback.open_sockets())
        privileges.drop(int(settings["user"]))
    if "filter" in settings:
        privileges.load_filter(bytes.fromhex(settings["filter"]))
    if "landlock" in settings:
        privileges.write_only_in(SCRATCH_FOLDERS)
    if "sockets_to" in settings:  # For the server to set up the loopback, where the worker may not.
        _hand_out(loopback.open_sockets(), int(settings["sockets_to"]))
    if "tmp_to" in settings:  # Whoever holds the folder can still read it when the sandbox is gone.
        _hand_out([os.open("/tmp", os.O_PATH)], int(settings["tmp_to"]))


def _hand_out(descriptors: list[int], socket: int) -> None:
    channel, rights = _socket.socket(fileno=socket), struct.pack(f"{len(descriptors)}i", *descriptors)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    channel.close()
    for descriptor in descriptors:
        os.close(descriptor)


def _launch(order: Launch, diff: bytes, processes: int) -> None:
    tree.apply(diff)
    files = {path: tree.sha256_of(path) for path in order.paths}
    derived = tree.derive(files)
    if derived != order.tree:
        _answer(Report(derived, files, "The tree is not the approved one."))
        return
    tree.commit(derived, order.ignored)
    launcher.furnish(order)
    copies.make(order.copies, order.read_only, order.date)
    if processes:
        launcher.limit(processes)
    env = launcher.environment(order.env)
    obstacle = launcher.why_not_startable(order.command, env)
    _answer(Report(derived, files, obstacle))
    if obstacle is None:
        launcher.become(order.command, env)


def _answer(message: Staged | Surveyed | Report | Failed) -> None:
    sys.stdout.buffer.write(encode(message))
    sys.stdout.buffer.flush()
