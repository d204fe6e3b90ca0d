"""Past requests by any filter, the merge state included."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from control_plane.gate.merge_views import MergeViews
from control_plane.state.database import Database
from control_plane.state.history import Filters, Match, MergeState, matching, proposers
from control_plane.state.request import OPEN_STATES, Request
from control_plane.state.requests import Requests


class Found(NamedTuple):
    requests: list[Request]  # The newest first.
    total: int  # On all pages.
    has_older: bool


@dataclass
class History:
    database: Database
    requests: Requests
    merges: MergeViews

    def find(
        self, filters: Filters, limit: int, before: str = "", merges: Collection[MergeState] = ()
    ) -> Found:
        """`before` is the id of the last request on the previous page. `merges` allows several states."""
        wanted = [filters.merge] if filters.merge else merges
        matches = matching(self.database, filters, with_merges=bool(wanted))
        if wanted:
            matches = self._in_merge_states(matches, wanted)
        end = self.requests.number_of(before) if before else None
        rest = [match for match in matches if end is None or match.number < end]
        return Found([self.requests.get(match.id) for match in rest[:limit]], len(matches), len(rest) > limit)

    def proposers(self) -> list[str]:
        return proposers(self.database)

    def _in_merge_states(self, matches: Sequence[Match], wanted: Collection[MergeState]) -> list[Match]:
        """Most are settled without being read, and no merge is tried unless the answer depends on it."""
        tags_on, minds_conflicts = (
            cache(self.merges.tags_on),
            ("conflict" in wanted) != ("unmerged" in wanted),
        )

        def state_of(match: Match) -> MergeState:
            branch = match.branch or self.merges.config.branch.name
            if match.state not in (*OPEN_STATES, "landed"):
                return "unmerged"
            if match.state == "landed" and match.merge in (None, "merged") and match.tag in tags_on(branch):
                return "merged"
            if match.merge is None and not minds_conflicts:
                return "unmerged"
            return self.merges.of(self.requests.get(match.id), branch).state

        return [match for match in matches if state_of(match) in wanted]
