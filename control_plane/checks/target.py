"""The branch that a proposal is for, and the commit that it starts from."""

import re
from fnmatch import fnmatchcase

from control_plane.config.branch import is_branch_name
from control_plane.config.load import Config
from control_plane.errors import GateError, Refusal
from control_plane.git.door import GitFault
from control_plane.git.repository import Branch, Repository
from control_plane.git.serving import ServedRefs
from control_plane.text import one_line


def own_branch(repository: Repository, config: Config) -> Branch:
    return config.branch.name or repository.current_branch()


def is_served(repository: Repository, config: Config, branch: Branch) -> bool:
    """Whether agents may fetch the branch and submit changes for it."""
    if config.branch.launcher is None or branch is None or not is_branch_name(branch):
        return False
    return branch == own_branch(repository, config) or any(
        fnmatchcase(branch, glob) for glob in config.branch.others
    )


def served_refs(repository: Repository, config: Config) -> ServedRefs:
    own = own_branch(repository, config)
    names = (
        [ref.removeprefix("refs/heads/") for ref in repository.refs("refs/heads")]
        if config.branch.others
        else [own]
    )
    served = [name for name in names if name and is_served(repository, config, name)]
    return ServedRefs(repository, {name: tip for name in served if (tip := repository.tip(name))}, own)


def check_branch(repository: Repository, config: Config, asked: str | None) -> Branch:
    if asked is None:
        return own_branch(repository, config)
    branch = asked.removeprefix("refs/heads/")
    if not (is_served(repository, config, branch) and repository.tip(branch)):
        names = ", ".join(filter(None, [own_branch(repository, config), *config.branch.others]))
        raise Refusal(
            "branch", f"The gate serves no branch {one_line(branch[:200])}.", f"Use one of these: {names}."
        )
    return branch


def check_base(repository: Repository, branch: Branch, asked: str | None) -> str:
    try:
        tip = repository.require_tip(branch)
    except GitFault:
        raise
    except GateError as error:
        raise Refusal("spec_path", error.reason, error.how_to_fix) from error
    if asked is None:
        return tip
    # Only an id, and one answer for all that is not on the branch, so that other commits stay unknown.
    is_id = re.fullmatch("[0-9a-fA-F]{7,64}", asked.strip())
    base = repository.resolve(f"{asked.strip()}^{{commit}}") if is_id else None
    if base is None or not base.startswith(asked.strip().lower()) or not repository.is_ancestor(base, tip):
        raise Refusal(
            "base",
            f"The base is not the id of a commit on {branch or 'HEAD'}.",
            f"Give the id of the commit that the diff was made against, or leave it out for the tip, {tip}.",
        )
    return base
