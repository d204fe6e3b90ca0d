"""Checks 2 to 7, in the contract's order. Check 1 made the proposal's `Diff`."""

from datetime import datetime

from control_plane.checks.bundle import check_bundle
from control_plane.checks.documents import check_registration, check_review
from control_plane.checks.proposal import Proposal
from control_plane.config.load import Config
from control_plane.diffs.policy import check_paths
from control_plane.diffs.trial import Change, trial_apply
from control_plane.errors import GateError, Refusal
from control_plane.git.door import GitFault
from control_plane.git.repository import Branch, Repository
from control_plane.record.paths import TAG_PREFIX
from control_plane.state.request import CheckedChange, Contents, Flag, Payload, TouchedFile
from control_plane.text import quote_path


def check_proposal(
    repository: Repository, config: Config, proposal: Proposal, branch: Branch, when: datetime
) -> tuple[CheckedChange, Payload]:
    store, diff = repository.store, proposal.diff
    try:
        base = repository.require_tip(branch)
    except GitFault:
        raise
    except GateError as error:
        raise Refusal("spec_path", error.reason, error.how_to_fix) from error
    base_tree = store.tree_of(base)
    registered = check_registration(repository, base, proposal, config)
    review, review_bytes = check_review(repository, base, proposal, config)
    bundle = check_bundle(proposal, base, config.requests.max_bundle_bytes)
    trial = trial_apply(store, base_tree, diff, config.diff)
    flags = check_paths(
        store,
        base_tree,
        diff,
        trial,
        spec=proposal.spec_path,
        launcher=proposal.launcher_path,
        review=proposal.review_path,
        config=config.policy,
    )
    change = CheckedChange(
        tag=f"{TAG_PREFIX}/{when:%Y-%m-%d}/{diff.sha256[:8]}",
        branch=branch,
        base=base,
        base_tree=base_tree,
        tree=trial.tree,
        diff_sha=diff.sha256,
        repairs=list(diff.repairs),
        review=review,
        bundle=bundle,
        file_count=len(trial.changes),
        flag_count=len(flags),
        **registered._asdict(),
    )
    contents = Contents(
        files=[_touched(item) for item in trial.changes],
        flags=[Flag(kind=flag.kind, path=quote_path(flag.path), message=flag.message) for flag in flags],
    )
    return change, Payload(diff.data, diff.paths, trial.pack, review_bytes, contents)


def _touched(change: Change) -> TouchedFile:
    return TouchedFile(
        path=quote_path(change.path),
        change="deleted" if change.new is None else "added" if change.old is None else "modified",
        mode=change.new.mode if change.new else None,
        sha256=change.sha256,
    )
