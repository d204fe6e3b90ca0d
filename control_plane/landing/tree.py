"""The objects of a request's tree, which stay out of the repository until it lands."""

from control_plane.git.objects import GitObject, read_pack
from control_plane.git.patching import derive_objects
from control_plane.git.store import ObjectStore
from control_plane.state.request import CheckedChange, Payload


def tree_objects(store: ObjectStore, change: CheckedChange, payload: Payload) -> list[GitObject]:
    if payload.pack:
        return read_pack(store.algorithm, payload.pack)
    return derive_objects(store, change.base_tree, payload.diff, change.tree)
