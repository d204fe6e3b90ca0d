"""What came before a request: its earlier revisions, and denials of the same change."""

from collections.abc import Iterator
from contextlib import suppress

from control_plane.gate.views import Earlier
from control_plane.git.merge import Merged, merge_trees
from control_plane.git.repository import Repository
from control_plane.git.splice import PathConflict, splice
from control_plane.git.workbench import Workbench
from control_plane.landing.tree import bench_for, tree_objects
from control_plane.state.request import CheckedChange, Request
from control_plane.state.requests import Requests

_MOST_SHOWN = 20


def earlier_revisions(requests: Requests, request: Request) -> Iterator[Earlier]:
    """The newest first."""
    for _ in range(_MOST_SHOWN):
        if request.supersedes is None:
            return
        request = requests.get(request.supersedes)
        yield _earlier(request)


def earlier_denials(requests: Requests, request: Request) -> list[Earlier]:
    return [_earlier(each) for each in requests.denials_before(request, _MOST_SHOWN)]


def since_last_revision(repository: Repository, requests: Requests, request: Request) -> bytes | None:
    """What the proposer changed. What the branch gained meanwhile is left out, as far as can be told."""
    before, change, store = (
        request.supersedes and requests.get(request.supersedes),
        request.change,
        repository.store,
    )
    if not before or not repository.is_whole(before.change.base):
        return None
    bench = bench_for(store, request, requests)
    bench.add(tree_objects(store, before.change, requests.payload(before.id)))
    rebased = merge_trees(bench, before.change.base_tree, change.base_tree, before.change.tree)
    if rebased.conflicts:
        rebased = _laid_over(bench, before.change, change.base_tree)
    with bench.for_git(rebased.objects) as quarantine:
        return quarantine.diff_to_read(rebased.tree, change.tree)


def _laid_over(bench: Workbench, change: CheckedChange, tree: str) -> Merged:
    """`tree`, with each file that the change touched just as the change had it."""
    files = {path: new for path, _, new in bench.differences(change.base_tree, change.tree)}
    with suppress(PathConflict):
        spliced = splice(bench.algorithm, bench.entries, tree, files)
        return Merged(spliced.tree, spliced.objects, [])
    return Merged(change.tree, [], [])


def _earlier(request: Request) -> Earlier:
    decision, rehearsal = request.decision, request.rehearsal
    notes = [f"{each.by} ({each.verdict}): {each.text}" for each in request.signatures]
    return Earlier(
        request_id=request.id,
        title=request.change.shown_title,
        state=request.state,
        verdict=request.outcome.verdict if request.outcome else rehearsal.verdict if rehearsal else None,
        decided_by=decision.by if decision else None,
        note=decision.note if decision else None,
        reviews=notes,
    )
