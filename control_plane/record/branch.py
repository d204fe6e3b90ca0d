"""Holding a branch's commits against the signed merges."""

from collections.abc import Sequence
from typing import NamedTuple

from control_plane.errors import GateError
from control_plane.git.history import commits_after
from control_plane.git.objects import header_values, message_of
from control_plane.git.repository import Repository
from control_plane.record.format2 import Merge
from control_plane.text import one_line


class Commit(NamedTuple):
    commit: str
    subject: str
    author: str


class BranchReport(NamedTuple):
    branch: str
    since: str
    checked: int
    outside: list[Commit]  # Did not come through the gate, or came without the rest of their merge.
    forced: list[Commit]
    absent_merges: list[str]  # Signed for this branch, and not on it.


def check_branch(
    repository: Repository, name: str, since: str | None, merges: Sequence[Merge]
) -> BranchReport:
    """`merges` have been verified, and are oldest first."""
    branch, tip = _find(repository, name)
    own = [merge for merge in merges if merge.branch == branch]
    start = repository.resolve(f"{since}^{{commit}}") if since else own[0].old_tip if own else None
    if start is None:
        raise GateError(
            f"{one_line(since)} is not a commit." if since else f"No merge onto {one_line(name)} is signed.",
            "Give --since the last commit that need not have come through the gate.",
        )
    if since and not repository.is_ancestor(start, tip):
        raise GateError(f"{one_line(since)} is not on {one_line(name)}.", "Give --since one of its commits.")
    commits = commits_after(repository, start, tip)
    present = set(commits)
    # Only a merge's last tree was tested, so its commits count only together.
    whole = [merge for merge in merges if merge.changes[-1].commit in present or merge.new_tip in present]
    signed = {
        commit: merge
        for merge in whole
        for commit in (merge.new_tip, *(each.commit for each in merge.changes))
    }
    absent = [
        each.name
        for each in own
        if each.new_tip not in present and not repository.is_ancestor(each.new_tip, start)
    ]
    return BranchReport(
        name,
        start,
        len(commits),
        [_described(repository, commit) for commit in commits if commit not in signed],
        [_described(repository, commit) for commit in commits if commit in signed and signed[commit].forced],
        absent,
    )


def _find(repository: Repository, name: str) -> tuple[str, str]:
    """The name by which the gate knows the branch, and its tip."""
    for ref, branch in (
        (f"refs/heads/{name}", name),
        (f"refs/remotes/origin/{name}", name),
        (f"refs/remotes/{name}", name.partition("/")[2]),
    ):
        if tip := repository.resolve(ref):
            return branch, tip
    raise GateError(f"There is no branch {one_line(name)} here.", "Fetch it, or check its name.")


def _described(repository: Repository, commit: str) -> Commit:
    data = repository.store.read(commit)
    author = "".join(header_values(data, "author")[:1]).partition(" <")[0]
    return Commit(commit, one_line(message_of(data).partition("\n")[0]), one_line(author))
