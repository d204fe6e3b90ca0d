"""A job for any tree, as its difference from one that the repository holds."""

from collections.abc import Sequence

from control_plane.git.store import ObjectStore
from control_plane.sandboxes.interface import Job


def job_between(store: ObjectStore, base_tree: str, tree: str, command: Sequence[str]) -> Job:
    return Job(
        base_tree, store.patch_between(base_tree, tree), store.changed_paths(base_tree, tree), tree, command
    )


def job_on(tree: str, command: Sequence[str]) -> Job:
    return Job(tree, b"", (), tree, command)
