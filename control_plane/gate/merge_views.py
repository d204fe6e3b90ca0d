"""Where a request stands with its branch."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.gate.merge_queue import MergeQueue
from control_plane.gate.views import MergeView
from control_plane.git.repository import Branch, Repository
from control_plane.git.workbench import Workbench
from control_plane.landing.tree import bench_for
from control_plane.merging.stack import fit
from control_plane.state.request import OPEN_STATES, Request
from control_plane.state.requests import Requests

_PATHS_SHOWN = 30


@dataclass
class MergeViews:
    repository: Repository
    config: Config
    requests: Requests
    queue: MergeQueue

    def __post_init__(self) -> None:
        self._against = lru_cache(maxsize=2048)(self._fit_to)

    def of(self, request: Request, branch: Branch) -> MergeView:
        try:
            return self._of(request, branch).model_copy(update={"was_queued": request.merge is not None})
        except GateError as error:  # Such as a base that is gone.
            return MergeView(state="unmerged", reason=f"It is not known whether it would merge. {error}")

    def tags_on(self, branch: Branch) -> Collection[str]:
        tip = self.repository.tip(branch)
        return self.queue.on_branch.commits(branch, tip) if tip else ()

    def _of(self, request: Request, branch: Branch) -> MergeView:
        stored, tip = request.merge, self.repository.tip(branch)
        if stored and stored.state == "queued":
            return MergeView(state="queued", reason=self.queue.trouble(branch))
        if tip is None or request.state not in (*OPEN_STATES, "landed"):
            return MergeView(state="unmerged")
        commit = (
            self.queue.on_branch.commits(branch, tip).get(request.change.tag) if request.outcome else None
        )
        if stored and stored.state == "failed" and commit in (None, stored.commit):
            tail = self.queue.runs.archive.tail(stored.run) if stored.run else None
            return MergeView(state="failed", reason=stored.reason, output_tail=tail)
        if commit:
            return MergeView(
                state="merged",
                commit=commit,
                reason=stored.reason if stored and stored.commit == commit else None,
            )
        if (
            stored
            and stored.state == "merged"
            and stored.commit
            and self.repository.is_ancestor(stored.commit, tip)
        ):
            return MergeView(state="merged", commit=stored.commit, reason=stored.reason)
        tip_tree = self.repository.store.tree_of(tip)
        return (
            MergeView(state="unmerged")
            if tip_tree == request.change.base_tree
            else self._against(request.id, tip_tree)
        )

    def _fit_to(self, request_id: str, tip_tree: str) -> MergeView:
        request = self.requests.get(request_id)
        bench: Workbench = bench_for(self.repository.store, request, self.requests)
        found = fit(bench, self.config, request.change.base_tree, tip_tree, request.change.tree)
        return MergeView(
            state="conflict" if found.conflicts else "unmerged",
            paths=found.conflicts[:_PATHS_SHOWN],
            reason=found.reason,
        )
