"""Checks 2 to 7, in the contract's order. Check 1 made the proposal's `Diff`."""

from datetime import datetime

from control_plane.checks.bundle import check_bundle
from control_plane.checks.bundle_form import make_bundle
from control_plane.checks.documents import check_registration, check_review
from control_plane.checks.proposal import Proposal
from control_plane.checks.renames import renames_in, with_renames_joined
from control_plane.checks.titles import Message, check_message, default_title, message_of_mail
from control_plane.config.load import Config
from control_plane.diffs.policy import check_paths
from control_plane.diffs.trial import Change, trial_apply
from control_plane.errors import Refusal
from control_plane.git.repository import Branch, Repository
from control_plane.record.paths import GIVEN_REVIEW, TAG_PREFIX
from control_plane.state.request import CheckedChange, Contents, Flag, Payload, TouchedFile
from control_plane.text import canonical_json, quote_path


def check_proposal(
    repository: Repository, config: Config, proposal: Proposal, branch: Branch, base: str, when: datetime
) -> tuple[CheckedChange, Payload]:
    store, diff, papers = repository.store, proposal.diff, proposal.papers
    base_tree, message = store.tree_of(base), _message(proposal)
    registered = check_registration(repository, base, proposal, config)
    if papers:
        review, review_bytes = check_review(repository, base, papers.review_path, diff.sha256, config)
        bundle = check_bundle(proposal, papers, base, config.requests.max_bundle_bytes)
    else:
        review, review_bytes = None, b""
        bundle = canonical_json(make_bundle(base, proposal.spec_path, proposal.launcher_path, GIVEN_REVIEW))
    trial = trial_apply(store, base_tree, diff, config.diff)
    if proposal.tree not in (None, trial.tree):
        raise Refusal(
            "diff",
            "The pushed tree holds something that no checkout can, such as an empty folder or an odd mode.",
            "Make the commit with `git add` and `git commit`.",
        )
    found = check_paths(
        store,
        base_tree,
        diff,
        trial,
        spec=proposal.spec_path,
        launcher=proposal.launcher_path,
        review=papers.review_path if papers else None,
        branch_launcher=config.branch.launcher,
        config=config.policy,
    )
    renames = renames_in(store, base_tree, trial)
    flags = with_renames_joined(found, trial, renames)
    contents = Contents(
        files=[_touched(item) for item in trial.changes],
        flags=[Flag(**flag._replace(path=quote_path(flag.path))._asdict()) for flag in flags],
    )
    change = CheckedChange(
        tag=f"{TAG_PREFIX}/{when:%Y-%m-%d}/{diff.sha256[:8]}",
        title=message.title
        if message
        else default_title([(file.path, file.change) for file in contents.files]),
        branch=branch,
        base=base,
        base_tree=base_tree,
        tree=trial.tree,
        diff_sha=diff.sha256,
        repairs=list(diff.repairs),
        review=review,
        bundle=bundle,
        file_count=len(trial.changes) - len(renames),
        flag_count=len(flags),
        **registered._asdict(),
    )
    return change, Payload(
        diff.data, diff.paths, trial.pack, review_bytes, contents, str(message) if message else None
    )


def _message(proposal: Proposal) -> Message | None:
    mail = message_of_mail(proposal.diff.data.decode())
    if proposal.title is not None:
        return check_message(proposal.title, proposal.description or (mail.description if mail else ""))
    if mail:
        return check_message(mail.title, proposal.description or mail.description)
    return check_message("", "") if proposal.description else None


def _touched(change: Change) -> TouchedFile:
    return TouchedFile(
        path=quote_path(change.path),
        change="deleted" if change.new is None else "added" if change.old is None else "modified",
        mode=change.new.mode if change.new else None,
        sha256=change.sha256,
    )
