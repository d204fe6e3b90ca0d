"""A job for any tree, as its difference from one that the repository holds."""

from collections.abc import Sequence

from control_plane.git.workbench import Workbench
from control_plane.sandboxes.interface import Job


def job_between(bench: Workbench, base_tree: str, tree: str, command: Sequence[str]) -> Job:
    with bench.for_git() as store:
        patch = store.patch_between(base_tree, tree)
    return Job(base_tree, patch, [path for path, _, _ in bench.differences(base_tree, tree)], tree, command)


def job_on(tree: str, command: Sequence[str]) -> Job:
    return Job(tree, b"", (), tree, command)
