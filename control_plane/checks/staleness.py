"""Whether what a request was checked against still stands on its branch."""

from contextlib import suppress

from control_plane.git.repository import Branch, Repository, branch_ref
from control_plane.git.worktree import FileTooLarge, NotARegularFile
from control_plane.state.request import CheckedChange, Review
from control_plane.text import quote_path, same_but_for_line_endings, sha256


def why_stale(repository: Repository, change: CheckedChange, branch: Branch, limit: int) -> str | None:
    """A fault of git or of the disk is raised, and never taken for an answer."""
    store, name = repository.store, branch or "HEAD"
    tip = repository.tip(branch) or repository.refs(branch_ref(branch)).get(branch_ref(branch))
    if tip is None:
        return f"The branch {name} is gone."
    if not repository.is_ancestor(change.base, tip):
        return f"The base {change.base[:12]} is no longer an ancestor of {name}."
    then, now = change.base_tree, store.tree_of(tip)

    def differs(path: str) -> bool:
        return store.file_id_at(then, path) != store.file_id_at(now, path)

    for noun, document in (("spec", change.spec), ("launcher", change.launcher)):
        if differs(document.path):
            return f"The {noun} {quote_path(document.path)} has changed on {name} since the request was made."
    review = change.review
    if review and ((review.committed and differs(review.path)) or _was_edited(repository, review, limit)):
        return f"The review {quote_path(review.path)} has changed since the request was made."
    return None


def _was_edited(repository: Repository, review: Review, limit: int) -> bool:
    """A reviewer may take a signature back. A file that git removed or replaced says nothing."""
    store = repository.store
    with suppress(NotARegularFile):
        try:
            content = repository.files.read(review.path, limit) if repository.files else None
        except FileTooLarge:
            return True
        if content is None or sha256(content) == review.sha256:
            return False
        head = repository.tip(None)
        checked_out = store.file_at(store.tree_of(head), review.path) if head else None
        return checked_out is None or not same_but_for_line_endings(checked_out, content)
    return False
