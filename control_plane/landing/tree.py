"""The objects of a request's tree, which stay out of the repository until it lands."""

from control_plane.git.objects import GitObject
from control_plane.git.pack_format import read_pack
from control_plane.git.patching import derive_objects
from control_plane.git.store import ObjectStore
from control_plane.git.workbench import Workbench
from control_plane.state.request import CheckedChange, Payload, Request
from control_plane.state.requests import Requests


def tree_objects(store: ObjectStore, change: CheckedChange, payload: Payload) -> list[GitObject]:
    if payload.pack:
        return read_pack(store.algorithm, payload.pack)
    return derive_objects(store, change.base_tree, payload.diff, change.tree)


def bench_for(store: ObjectStore, request: Request, requests: Requests) -> Workbench:
    """One that can read the request's tree."""
    is_in_repository = request.outcome and store.has(request.outcome.commit)
    return Workbench(
        store, [] if is_in_repository else tree_objects(store, request.change, requests.payload(request.id))
    )
