"""Whether what a request was checked against still stands."""

from control_plane.git.repository import Repository
from control_plane.git.worktree import NotARegularFile
from control_plane.model import CheckedChange
from control_plane.text import quote_path, same_but_for_line_endings, sha256


def why_stale(repository: Repository, change: CheckedChange) -> str | None:
    store, head = repository.store, repository.resolve("HEAD")
    if head is None or not repository.is_ancestor(change.base, head):
        return f"The base {change.base[:12]} is no longer an ancestor of HEAD."
    head_tree = store.tree_of(head)
    for noun, document in (("spec", change.spec), ("launcher", change.launcher)):
        stored, on_disk = store.file_at(head_tree, document.path), _on_disk(repository, document.path)
        if (
            stored is None
            or on_disk is None
            or sha256(stored) != document.sha256
            or not same_but_for_line_endings(stored, on_disk)
        ):
            return f"The {noun} {quote_path(document.path)} has changed since the request was made."
    review = _on_disk(repository, change.review.path)
    if review is None or sha256(review) != change.review.sha256:
        return f"The review {quote_path(change.review.path)} has changed since the request was made."
    return None


def _on_disk(repository: Repository, path: str) -> bytes | None:
    try:
        return repository.files.read(path)
    except (NotARegularFile, PermissionError):
        return None
