"""The sections that say which branch the gate guards, and what it writes into a checkout."""

import re
from typing import Annotated

from pydantic import AfterValidator

from control_plane.config.section import Section

# What git-check-ref-format(1) forbids. Git would read some of it as a revision's syntax.
_NOT_A_BRANCH = re.compile(
    r"[\s\x00-\x1f\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[./]$|^(@|HEAD|)$|^refs/"
)


def require_branch_name(name: str) -> str:
    if _NOT_A_BRANCH.search(name):
        raise ValueError("it is not a branch's name, such as main")
    return name


class BranchConfig(Section):
    name: Annotated[str, AfterValidator(require_branch_name)] | None = None
    """The branch that requests are made for. `init` writes it. Unset: whatever HEAD names at each call."""


class RecordConfig(Section):
    files: bool = True
    """Whether to write receipts, the table and the ledger into the checkout."""
