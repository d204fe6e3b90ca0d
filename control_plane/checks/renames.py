"""Counting and flagging a renamed file as one file, as `git diff` shows it."""

from collections.abc import Mapping, Sequence

from control_plane.diffs.flags import Flag
from control_plane.diffs.trial import Trial
from control_plane.git.store import ObjectStore


def renames_in(store: ObjectStore, base_tree: str, trial: Trial) -> dict[str, str]:
    """Old path to new."""
    if all(change.old for change in trial.changes) or all(change.new for change in trial.changes):
        return {}
    with store.quarantine(trial.pack) as quarantine:
        return quarantine.renames(base_tree, trial.tree)


def with_renames_joined(flags: Sequence[Flag], trial: Trial, renames: Mapping[str, str]) -> list[Flag]:
    """A file that loses or gains a role by its new name keeps its flag of being deleted or added."""
    changes, present = {change.path: change for change in trial.changes}, set(flags)
    replaced: dict[Flag, Flag | None] = {}
    for flag in flags:
        verb, _, role = flag.message.partition(" ")
        if verb == "Deletes" and (path := renames.get(flag.path)):
            added = Flag(flag.kind, path, f"Adds {role}")
            if added in present:
                verb = "Renames" if changes[flag.path].old == changes[path].new else "Renames and changes"
                replaced |= {flag: None, added: added._replace(message=f"{verb} {role}")}
    return [kept for flag in flags if (kept := replaced.get(flag, flag))]
