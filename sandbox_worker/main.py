"""The worker: stage the base, apply the diff, report once, and become the launcher."""

from __future__ import annotations

import os
import sys

from sandbox_worker import copies, launcher, tree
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
    """The only argument, if there is one, is a process limit to set."""
    read = sys.stdin.buffer.read
    try:
        os.umask(0o022)
        os.chdir(WORK)
        while isinstance(order := read_message(read), Stage):
            date = tree.stage(order, iter(lambda: read_frame(read), b""))
            _answer(Staged(order.tree, date))
        assert isinstance(order, Launch)
        _launch(order, read_frame(read))
    except EOFError:
        pass  # The control plane has no more use for this sandbox.
    except (OSError, tree.GitFailed) as error:
        _answer(Failed(str(error)))


def _launch(order: Launch, diff: bytes) -> None:
    tree.apply(diff)
    files = {path: tree.sha256_of(path) for path in order.paths}
    derived = tree.derive(files)
    if derived != order.tree:
        _answer(Report(derived, files, "The tree is not the approved one."))
        return
    tree.commit(derived, order.ignored)
    launcher.furnish(order)
    copies.make(order.copies, order.read_only, order.date)
    if sys.argv[1:]:
        launcher.limit(int(sys.argv[1]))
    env = launcher.environment(order.env)
    obstacle = launcher.why_not_startable(order.command, env)
    _answer(Report(derived, files, obstacle))
    if obstacle is None:
        launcher.become(order.command, env)


def _answer(message: Staged | Report | Failed) -> None:
    sys.stdout.buffer.write(encode(message))
    sys.stdout.buffer.flush()
