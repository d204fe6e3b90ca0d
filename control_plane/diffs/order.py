"""A log lists its newest commit first unless it was reversed, and git applies from the top."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from control_plane.diffs.commits import Commit
from control_plane.diffs.sections import Section
from control_plane.diffs.wrappers import GIT_MAIL


class _State(NamedTuple):
    """What a section says of a file that exists."""

    oid: str | None
    mode: str | None


def is_newest_first(commits: list[Commit]) -> bool:
    """Whether the order matters and is backwards. Where that is a guess, the sections are told so."""
    uses = Counter(path for commit in commits for path in _paths(commit.sections))
    shared = [s for commit in commits for s in commit.sections if uses[s.old_path] > 1 or uses[s.path] > 1]
    if not shared or not all(commit.start for commit in commits):
        return False
    revisions = [commit.start.revision for commit in commits if commit.start]
    if len(set(revisions)) == len(revisions):
        return all(first > second for first, second in pairwise(revisions))
    forwards, backwards = _is_chain(commits), _is_chain(reversed(commits))
    if forwards != backwards:
        return backwards
    if not any(map(_could_be_logged, commits)):
        return False
    for section in shared:
        section.order_is_guessed = True
    return backwards and commits[0].date > commits[-1].date


def reverse_commits(rows: list[str], commits: list[Commit]) -> str:
    """The text with its commits in the opposite order, and all that is around them in its place."""
    result, done = [], 0
    for place, commit in zip(commits, reversed(commits), strict=True):
        result += rows[done : place.first_line - 1] + rows[commit.first_line - 1 : commit.end_line - 1]
        done = place.end_line - 1
    return "\n".join([*result, *rows[done:], ""])


def _could_be_logged(commit: Commit) -> bool:
    if commit.wrapper is GIT_MAIL:  # `git log --format=email` does not number its mails.
        return not commit.is_numbered and commit.style in GIT_MAIL.own_styles
    return commit.wrapper is not None and commit.wrapper.is_log


def _paths(sections: list[Section]) -> set[str]:
    return {path for section in sections for path in (section.old_path, section.path)}


def _is_chain(commits: Iterable[Commit]) -> bool:
    """Whether each commit finds its files as the ones before it left them."""
    files: dict[str, _State | None] = {}
    for commit in commits:
        before, after = _states(commit.sections)
        if not all(_agree(files[path], state) for path, state in before.items() if path in files):
            return False
        files.update(after)
    return True


def _states(sections: list[Section]) -> tuple[dict[str, _State | None], dict[str, _State | None]]:
    sources = {s.old_path: _State(s.old_id, s.old_mode) for s in sections if s.action != "create"}
    results = {s.path: _State(s.new_id, s.new_mode or s.old_mode) for s in sections if s.action != "delete"}
    arriving = dict.fromkeys(s.path for s in sections if s.action in ("create", "rename", "copy"))
    leaving = dict.fromkeys(s.old_path for s in sections if s.action in ("delete", "rename"))
    return {**arriving, **sources}, {**leaving, **results}


def _agree(left: _State | None, found: _State | None) -> bool:
    if left is None or found is None:
        return left is found
    # An id may be shortened to another length, and either may be unstated.
    return all(not a or not b or a.startswith(b) or b.startswith(a) for a, b in zip(left, found, strict=True))
