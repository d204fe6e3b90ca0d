"""Moving a branch to a sealed merge, with the checkouts that have it, under the repository's lock."""

import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from control_plane.git.checkout import Reader
from control_plane.git.checkouts import checkouts_of, require_at_rest
from control_plane.git.objects import GitObject
from control_plane.git.repository import Moves, Repository
from control_plane.git.workbench import Workbench
from control_plane.record.files import files_to_write
from control_plane.record.format2 import Merge
from control_plane.recording.known import KnownRecord

_INTERRUPTIONS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class BranchMove:
    def __init__(self, repository: Repository, known: KnownRecord, merge: Merge) -> None:
        self._repository, self._known, self._merge = repository, known, merge
        self._checkouts = checkouts_of(repository, merge.branch)
        self._trees = repository.store.tree_of(merge.old_tip), merge.changes[-1].tree

    def require_clear_way(self, objects: Sequence[GitObject]) -> None:
        require_at_rest(self._repository, self._merge.branch)
        for checkout in self._checkouts:
            checkout.require_clear_way(Workbench(self._repository.store, objects), *self._trees)

    def make(self, moves: Moves) -> None:
        """The repository holds the objects. Either the branch and its checkouts move, or none does."""
        repository, merge = self._repository, self._merge
        require_at_rest(repository, merge.branch)
        entries = self._known.entries_not_in(self._trees[1]) if merge.record_commit else []

        def rewrite(read: Reader) -> Mapping[str, bytes]:
            return files_to_write(read, entries, self._known.gate_moves())

        with _uninterrupted(), ExitStack() as stack:
            for checkout in self._checkouts:
                stack.enter_context(
                    checkout.following(*self._trees, rewrite if merge.record_commit else None)
                )
            try:
                repository.move_refs(
                    moves, f"uni-gate: merge {' '.join(each.tag for each in merge.changes[:3])}"
                )
            except Exception:
                if repository.tip(merge.branch) == merge.new_tip:
                    stack.close()  # Git moved the branch and then failed, so the checkouts must stay with it.
                raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits. The gits that start meanwhile inherit that."""
    with ExitStack() as stack:
        # The mask is this thread's alone, and Python runs the handler here whichever thread got the signal.
        if threading.current_thread() is threading.main_thread():
            later = stack.enter_context(ExitStack())

            def put_off(number: int, _: object) -> None:
                later.callback(signal.raise_signal, number)

            for number in _INTERRUPTIONS:
                stack.callback(signal.signal, number, signal.signal(number, put_off))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTIONS)
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
