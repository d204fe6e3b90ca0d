"""The sections that say which branch the gate guards, and what it writes into a checkout."""

import re
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from control_plane.config.section import Section

# What git-check-ref-format(1) forbids. Git would read some of it as a revision's syntax.
_NOT_A_BRANCH = re.compile(
    r"[\s\x00-\x1f\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[./]$|^(@|HEAD|)$|^refs/"
)


def is_branch_name(name: str) -> bool:
    return not _NOT_A_BRANCH.search(name)


def _branch_name(name: str) -> str:
    if not is_branch_name(name):
        raise ValueError("it is not a branch's name, such as main")
    return name


def _path_in_tree(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError("it is not a path relative to the repository's root")
    return str(path)


PathInTree = Annotated[str, AfterValidator(_path_in_tree)]


class BranchConfig(Section):
    name: Annotated[str, AfterValidator(_branch_name)] | None = None
    """The branch that requests are made for. `init` writes it. Unset: whatever HEAD names at each call."""
    others: list[str] = []
    """Globs of more branches that agents may fetch and make requests for. `*` also matches `/`."""
    launcher: PathInTree | None = None
    """Every merge must pass it, and no diff may touch it. It turns on `/git` and `uni_submit_change`."""
    spec: PathInTree | None = None
    """The spec of a change that names none. Unset: the launcher."""
    rehearse: bool = False
    """Whether a request's launcher runs at once, before anyone has approved it."""
    merge: bool = False
    """Whether a landing with a PASS is merged by itself."""

    @property
    def shares_runs(self) -> bool:
        """Otherwise each approval runs its launcher anew, even on a tree that has had a run."""
        return bool(self.launcher or self.rehearse or self.merge)


class RecordConfig(Section):
    files: bool = True
    """Whether to write receipts, the table and the ledger into the checkout."""
