"""The second half of check 7: the paths that no diff may touch, judged on the two trees."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from control_plane.config.gate import PolicyConfig
from control_plane.diffs.flags import Flag, flags_for
from control_plane.diffs.forgeries import passes_for_record
from control_plane.diffs.links import leaves_tree
from control_plane.diffs.names import LONGEST_PATH, fold, matcher, parents
from control_plane.diffs.reader import Diff
from control_plane.diffs.sections import refusal
from control_plane.diffs.trial import Change, Trial
from control_plane.git.objects import LINK
from control_plane.git.reader import TreeReader
from control_plane.git.splice import Listing
from control_plane.git.store import ObjectStore
from control_plane.record.paths import DEPLOYED_STATE, LEDGER, RECEIPTS
from control_plane.text import decode, quote_path
from schemas.public_folder import BUNDLE_FOLDERS

PROTECTED = (
    f"{RECEIPTS}/*",
    *(f"{folder}/lab_team_review_*" for folder in BUNDLE_FOLDERS if folder != RECEIPTS),
    LEDGER,
    DEPLOYED_STATE,
)
_LEAVE_OUT = "Leave that path out of the diff."
_RELINK = "Point the link at a relative path inside the repository."


class Breach(NamedTuple):
    path: str
    cause: str
    how_to_fix: str


def check_paths(
    store: ObjectStore,
    base_tree: str,
    diff: Diff,
    trial: Trial,
    *,
    spec: str,
    launcher: str,
    review: str | None,
    branch_launcher: str | None,
    config: PolicyConfig,
) -> tuple[Flag, ...]:
    own = {launcher: "the request's own launcher", review: "the request's own review"}
    for path, cause, how_to_fix in _breaches(
        store, base_tree, trial.changes, trial.folders, own, branch_launcher, config
    ):
        lines = (s.line for s in diff.sections if path in (s.old_path, s.path, *parents(s.path)))
        raise refusal(cause, how_to_fix, path=path, line=next(lines, 0))
    return flags_for(diff, trial, spec=spec, launcher=launcher, extra=config.flagged)


def merge_breaches(
    reader: TreeReader, old_tree: str, new_tree: str, branch_launcher: str | None, config: PolicyConfig
) -> Iterator[Breach]:
    """The same policy, for what a merge does to the branch."""
    changes = [
        Change(path, old, new, None, reader.read(new.oid) if new and new.mode == LINK else b"")
        for path, old, new in reader.differences(old_tree, new_tree)
    ]
    above = {folder for change in changes if change.old is None for folder in ("", *parents(change.path))}
    folders = {folder: _listing(reader, new_tree, folder) for folder in above}
    return _breaches(reader, old_tree, changes, folders, {}, branch_launcher, config)


def _breaches(
    reader: TreeReader,
    base_tree: str,
    changes: Sequence[Change],
    folders: Mapping[str, Listing],
    own: Mapping[str | None, str],
    branch_launcher: str | None,
    config: PolicyConfig,
) -> Iterator[Breach]:
    roles = {**own, branch_launcher: "the branch's launcher"}
    yield from protected_paths(
        changes, {fold(path): role for path, role in roles.items() if path}, config.protected
    )
    for folder, listing in folders.items():
        yield from collisions(folder, _listing(reader, base_tree, folder), listing)
    # Only a change to some link can alter where any link leads.
    if any(entry and entry.mode == LINK for change in changes for entry in (change.old, change.new)):
        yield from escaping_links(reader.links(base_tree), changes)


def protected_paths(
    changes: Iterable[Change], own: Mapping[str, str], extra: Iterable[str]
) -> Iterator[Breach]:
    """`own` says, for some folded paths, what each is to the request."""
    globs = [*PROTECTED, *extra]
    is_evidence, is_configured = matcher(PROTECTED), matcher(extra)
    fixed_parts = [*own, *(re.split(r"[*?\[]", fold(glob).lstrip("/"))[0] for glob in globs)]
    holders = {folder for part in fixed_parts for folder in parents(part)}
    for change in changes:
        path = fold(change.path)
        if role := next((role for name, role in own.items() if f"{path}/".startswith(f"{name}/")), None):
            fix = f"{_LEAVE_OUT} What judges a change has to be in place before it is proposed."
            yield Breach(change.path, f"The diff touches {role}, which is protected", fix)
        elif is_evidence(path):
            yield Breach(
                change.path, "The path is protected, as it holds reviews or the gate's evidence", _LEAVE_OUT
            )
        elif is_configured(path):
            yield Breach(change.path, "The path is protected by `policy.protected` in the config", _LEAVE_OUT)
        elif change.new and passes_for_record(change.path, change.content):
            yield Breach(
                change.path,
                "The file could pass for the gate's own receipt or attestation in a published folder",
                "Only the gate writes those. Put the file in another folder, or leave it out of the diff.",
            )
        elif change.new and path in holders:
            yield Breach(
                change.path, "The diff turns a parent of a protected path into a link or a file", _LEAVE_OUT
            )


def collisions(folder: str, old: Listing, new: Listing) -> Iterator[Breach]:
    """Names that arrive beside another spelling of themselves. Old pairs are not the diff's fault."""
    arrivals = sorted(new.keys() - old.keys())
    taken = {fold(name): name for name in new if name in old} if arrivals else {}
    for name in arrivals:
        if (other := taken.setdefault(fold(name), name)) != name:
            yield Breach(
                f"{folder}/{name}" if folder else name,
                f"The name collides with {quote_path(other)} on disks that ignore case or Unicode form",
                "Use the existing spelling, or a name that differs by more than that.",
            )


def escaping_links(old: dict[str, str], changes: Iterable[Change]) -> Iterator[Breach]:
    """`old` maps each link of the base to its text."""
    new, touched = dict(old), set()
    for change in changes:
        new.pop(change.path, None)
        if change.new and change.new.mode == LINK:
            if not 0 < len(change.content) <= LONGEST_PATH or b"\0" in change.content:
                yield Breach(change.path, "The link's target is empty, too long or holds a NUL", _RELINK)
            new[change.path] = decode(change.content)
            touched.add(change.path)
    for before, after in ((old.get, new.get), (_ignoring_case(old), _ignoring_case(new))):
        for path in sorted(new):
            if not leaves_tree(path, after):
                continue
            if path in touched:
                yield Breach(path, "The symbolic link leaves the tree, or leads into .git", _RELINK)
            elif not leaves_tree(path, before):
                cause = "An existing symbolic link would leave the tree through a link that the diff changes"
                yield Breach(path, cause, _RELINK)


def _ignoring_case(links: dict[str, str]) -> Callable[[str], str | None]:
    folded = {fold(path): target for path, target in links.items()}
    return lambda path: links.get(path) or folded.get(fold(path))


def _listing(reader: TreeReader, tree: str, folder: str) -> Listing:
    return reader.listing(reader.entry_at(tree, folder)) if folder else reader.entries(tree)
