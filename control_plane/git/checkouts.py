"""Which checkouts have a branch, and whether they can follow it now."""

from pathlib import Path

from control_plane.git.checkout import Checkout, InTheWay
from control_plane.git.location import Location
from control_plane.git.repository import Branch, Repository, branch_ref
from control_plane.presence import is_there
from control_plane.text import decode

_UNDER_WAY = {
    "rebase-merge": "A rebase",
    "rebase-apply": "A rebase",
    "BISECT_START": "A bisect",
    "MERGE_HEAD": "A merge",
    "CHERRY_PICK_HEAD": "A cherry-pick",
    "REVERT_HEAD": "A revert",
}
# While HEAD is detached for these, they name the branch that it will go back to.
_RETURNS_TO = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


def checkouts_of(repository: Repository, branch: Branch) -> list[Checkout]:
    return [Checkout(repository, each) for each, named in _worktrees(repository, branch) if named]


def require_at_rest(repository: Repository, branch: Branch) -> None:
    for location, named in _worktrees(repository, branch):
        notes = (location.git_dir / name for name in _RETURNS_TO)
        returns = any(
            decode(note.read_bytes()).strip() in (branch, branch_ref(branch))
            for note in notes
            if is_there(note)
        )
        for name, activity in _UNDER_WAY.items():
            if (named or returns) and is_there(location.git_dir / name):
                raise InTheWay(
                    f"{activity} is under way in the checkout ({name}).", "Finish or abort it first."
                )


def _worktrees(repository: Repository, branch: Branch) -> list[tuple[Location, bool]]:
    """Each with whether the branch is checked out there."""
    own = repository.location
    if branch is None or not is_there(own.common_dir / "worktrees"):
        return [] if own.is_bare else [(own, branch in (None, repository.current_branch()))]
    found = []
    for block in repository.git.line("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        facts = dict(line.partition(" ")[::2] for line in block.split("\0"))
        root = Path(facts["worktree"])
        if "bare" not in facts and is_there(link := root / ".git"):
            git_dir = (
                link if link.is_dir() else root / decode(link.read_bytes()).removeprefix("gitdir:").strip()
            )
            found.append(
                (
                    own._replace(root=root, git_dir=git_dir, is_bare=False),
                    facts.get("branch") == branch_ref(branch),
                )
            )
    return found
