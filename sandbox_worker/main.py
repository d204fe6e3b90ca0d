"""The worker: stage the base, apply the diff, report once, and become the launcher."""

from __future__ import annotations

import _socket  # Much quicker to import than `socket`.
import os
import sys

from sandbox_worker import copies, launcher, loopback, privileges, tree
from sandbox_worker.messages import (
    WORK,
    Failed,
    Launch,
    Report,
    Stage,
    Staged,
    encode,
    read_frame,
    read_message,
)


def main() -> None:
    """Takes `processes=N`, a limit to set, `user=N`, whom to be once the loopback is set up, and
    `tmp_to=N`, a socket over which to hand out /tmp."""
    settings = {name: int(value) for name, value in (word.split("=") for word in sys.argv[1:])}
    read = sys.stdin.buffer.read
    try:
        if "user" in settings:
            loopback.add_addresses()
            privileges.drop(settings["user"])
        if "tmp_to" in settings:
            _hand_out("/tmp", settings["tmp_to"])
        os.umask(0o022)
        os.chdir(WORK)
        while isinstance(order := read_message(read), Stage):
            date = tree.stage(order, iter(lambda: read_frame(read), b""))
            _answer(Staged(order.tree, date))
        assert isinstance(order, Launch)
        _launch(order, read_frame(read), settings.get("processes"))
    except EOFError:
        pass  # The control plane has no more use for this sandbox.
    except (OSError, tree.GitFailed) as error:
        _answer(Failed(str(error)))


def _hand_out(folder: str, socket: int) -> None:
    """Whoever holds the folder can still read it when the sandbox is gone."""
    opened, channel = os.open(folder, os.O_PATH), _socket.socket(fileno=socket)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, opened.to_bytes(4, sys.byteorder))])
    channel.close()
    os.close(opened)


def _launch(order: Launch, diff: bytes, processes: int | None) -> None:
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


def _answer(message: Staged | Report | Failed) -> None:
    sys.stdout.buffer.write(encode(message))
    sys.stdout.buffer.flush()
