"""Which landings a branch has, by its commits' trailers. Only `verify --branch` checks those."""

import threading
from collections.abc import Mapping

from control_plane.git.history import trailer_values
from control_plane.git.merge import merge_trees
from control_plane.git.objects import header_values
from control_plane.git.repository import Branch, Repository
from control_plane.git.workbench import Workbench
from control_plane.record.format2 import LANDING_TRAILER, Merge


class OnBranch:
    """Safe to share between threads."""

    def __init__(self, repository: Repository) -> None:
        self._repository, self._lock = repository, threading.Lock()
        self._known: dict[Branch, tuple[str, dict[str, str]]] = {}

    def commits(self, branch: Branch, tip: str) -> Mapping[str, str]:
        """The newest commit for each tag."""
        with self._lock:
            start, commits = self._known.get(branch, (None, {}))
            if start != tip:
                if start and not self._repository.is_ancestor(start, tip):
                    start, commits = None, {}
                commits.update(trailer_values(self._repository, LANDING_TRAILER, tip, start))
                self._known[branch] = tip, commits
            return commits

    def holding(self, branch: Branch, tip: str, tag: str) -> str | None:
        """The commit by which the branch has that landing, unless that has been reverted."""
        commit, store = self.commits(branch, tip).get(tag), self._repository.store
        if commit is None or not (parents := header_values(store.read(commit), "parent")):
            return commit
        undone = merge_trees(
            Workbench(store), store.tree_of(commit), store.tree_of(tip), store.tree_of(parents[0])
        )
        return None if undone.conflicts or undone.tree == store.tree_of(tip) else commit

    def note(self, merge: Merge) -> None:
        """Spares the next caller a walk."""
        with self._lock:
            tip, commits = self._known.get(merge.branch, (None, {}))
            if tip == merge.old_tip:
                commits.update({change.tag: change.commit for change in merge.changes})
                self._known[merge.branch] = merge.new_tip, commits
