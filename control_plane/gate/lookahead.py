"""Testing ready requests on the branch's new tip while sandboxes are idle, so that a merge finds its run."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.gate.readiness import Readiness
from control_plane.git.repository import Repository
from control_plane.git.workbench import Workbench
from control_plane.landing.tree import bench_for
from control_plane.merging.stack import fit
from control_plane.runs.command import command_for
from control_plane.runs.jobs import job_between
from control_plane.runs.queue import Ask, Priority, RunQueue, Ticket
from control_plane.sandboxes.interface import Job
from control_plane.state.request import Request
from control_plane.state.requests import Requests

_MOST_REQUESTS = 10  # The oldest. Each merge makes all their runs useless.


@dataclass
class Lookahead:
    """`look` is for one thread."""

    repository: Repository
    config: Config
    requests: Requests
    readiness: Readiness
    runs: RunQueue
    can_afford_extras: Callable[[str], bool]

    def __post_init__(self) -> None:
        self._tickets: dict[tuple[str, str], list[Ticket]] = {}  # By the request and the tip's tree.
        self._has_news = True

    def hear(self, _: object = None) -> None:
        self._has_news = True

    def look(self) -> None:
        if not (self._has_news and self.config.branch.rehearse and self.config.branch.merge):
            return
        self._has_news = False
        # A request that has been approved keeps its run, which its merge is about to share.
        on_their_way = [*self.requests.in_state("pending"), *self.requests.in_state("landing")]
        behind = dict(self._behind([*on_their_way, *self.requests.queued()]))
        for key in self._tickets.keys() - behind.keys():
            for ticket in self._tickets.pop(key):
                self.runs.cancel(ticket)
        for key, request in behind.items():
            has_room = sum(map(bool, self._tickets.values())) < _MOST_REQUESTS
            if has_room and key not in self._tickets and self._is_ready(request):
                self._tickets[key] = []
                with suppress(GateError):  # Its merge will meet the same fault, and name it.
                    self._tickets[key] += map(self.runs.ask, self._asks(request, key[1]))

    def _behind(self, requests: list[Request]) -> Iterator[tuple[tuple[str, str], Request]]:
        tip_of = cache(self.repository.tip)
        for request in requests:
            tip = tip_of(self.readiness.branch_of(request.change))
            if tip and (tree := self.repository.store.tree_of(tip)) != request.change.base_tree:
                yield (request.id, tree), request

    def _is_ready(self, request: Request) -> bool:
        has_passed = request.rehearsal is not None and request.rehearsal.verdict == "PASS"
        return request.state == "pending" and has_passed and self.can_afford_extras(request.proposer)

    def _asks(self, request: Request, tip_tree: str) -> Iterator[Ask]:
        bench, tree = self._merged(request, tip_tree)
        if tree == tip_tree or self.readiness.why_stale(request.change):
            return
        for launcher in filter(None, {self.config.branch.launcher, request.change.launcher.path}):
            command = command_for(bench, tree, launcher, self.config.launcher)
            make_job = partial(self._job, request, tip_tree, command)
            yield Ask(tree, command, make_job, Priority.LOOKAHEAD, request.proposer)

    def _job(self, request: Request, tip_tree: str, command: list[str]) -> Job:
        """It merges again, so that a waiting run holds no files in memory."""
        bench, tree = self._merged(request, tip_tree)
        return job_between(bench, tip_tree, tree, command)

    def _merged(self, request: Request, tip_tree: str) -> tuple[Workbench, str]:
        """After a conflict, the tree is the tip's."""
        bench, change = bench_for(self.repository.store, request, self.requests), request.change
        return bench, fit(bench, self.config, change.base_tree, tip_tree, change.tree).tree
