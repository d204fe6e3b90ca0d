"""The second half of check 7: the paths that no diff may touch, judged on the two trees."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from control_plane.config.gate import PolicyConfig
from control_plane.diffs.flags import Flag, flags_for
from control_plane.diffs.forgeries import passes_for_record
from control_plane.diffs.links import leaves_tree
from control_plane.diffs.names import LONGEST_PATH, fold, matcher, parents
from control_plane.diffs.reader import Diff
from control_plane.diffs.sections import refusal
from control_plane.diffs.trial import Change, Trial
from control_plane.git.objects import FOLDER, LINK
from control_plane.git.splice import Listing
from control_plane.git.store import ObjectStore
from control_plane.record.paths import DEPLOYED_STATE, LEDGER, RECEIPTS
from control_plane.text import decode, quote_path
from schemas.public_folder import BUNDLE_FOLDERS

__all__ = ["PROTECTED", "Flag", "check_paths"]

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
    review: str,
    config: PolicyConfig,
) -> tuple[Flag, ...]:
    def breaches() -> Iterator[Breach]:
        yield from protected_paths(trial.changes, launcher, review, config.protected)
        for folder, listing in trial.folders.items():
            yield from collisions(folder, _listing(store, base_tree, folder), listing)
        # Only a change to some link can alter where any link leads.
        if any(
            entry and entry.mode == LINK for change in trial.changes for entry in (change.old, change.new)
        ):
            yield from escaping_links(_links(store, base_tree), trial.changes)

    for path, cause, how_to_fix in breaches():
        lines = (s.line for s in diff.sections if path in (s.old_path, s.path, *parents(s.path)))
        raise refusal(cause, how_to_fix, path=path, line=next(lines, 0))
    return flags_for(diff, trial, spec=spec, launcher=launcher, extra=config.flagged)


def protected_paths(
    changes: Iterable[Change], launcher: str, review: str, extra: Iterable[str]
) -> Iterator[Breach]:
    own = {fold(launcher): "launcher", fold(review): "review"}
    globs = [*PROTECTED, *extra]
    is_evidence, is_configured = matcher(PROTECTED), matcher(extra)
    fixed_parts = [*own, *(re.split(r"[*?\[]", fold(glob).lstrip("/"))[0] for glob in globs)]
    holders = {folder for part in fixed_parts for folder in parents(part)}
    for change in changes:
        path = fold(change.path)
        if role := next((role for name, role in own.items() if f"{path}/".startswith(f"{name}/")), None):
            fix = f"{_LEAVE_OUT} A new or changed {role} has to be in place before the proposal."
            yield Breach(change.path, f"The diff touches the request's own {role}, which is protected", fix)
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


def _listing(store: ObjectStore, tree: str, folder: str) -> Listing:
    if not folder:
        return store.entries(tree)
    entry = store.entry_at(tree, folder)
    return store.entries(entry.oid) if entry and entry.mode == FOLDER else {}


def _links(store: ObjectStore, tree: str) -> dict[str, str]:
    rows = re.findall(
        rb"\x00120000 blob (\w+)\t([^\x00]+)", b"\0" + store.git.run("ls-tree", "-r", "-z", tree)
    )
    return {decode(path): decode(store.read(decode(oid))) for oid, path in rows}
