"""The first half of check 7: git applies the diff in quarantine, and must get what the author meant."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from control_plane.config.gate import DiffConfig
from control_plane.diffs.budget import SPLIT, Budget
from control_plane.diffs.git_header import submodule_refusal
from control_plane.diffs.intent import File, Intent
from control_plane.diffs.names import names_git_folder
from control_plane.diffs.reader import Diff
from control_plane.diffs.readings import refuse_other_readings
from control_plane.diffs.sections import REMAKE, SQUASH, refusal
from control_plane.errors import Refusal
from control_plane.git.objects import EXECUTABLE, FILE, FOLDER, SUBMODULE, Entry, GitObject
from control_plane.git.pack_format import make_pack
from control_plane.git.patching import Rejected, apply_to_files
from control_plane.git.splice import Listing, PathConflict, splice
from control_plane.git.store import ObjectStore
from control_plane.text import one_line, sha256

_MANY_FILES = 50


@dataclass(frozen=True)
class Change:
    path: str
    old: Entry | None
    new: Entry | None
    sha256: str | None
    content: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Trial:
    tree: str
    changes: tuple[Change, ...]
    pack: bytes = field(repr=False)
    folders: Mapping[str, Listing] = field(repr=False)
    """The new listing of each folder above a change. The root is ""."""


def trial_apply(store: ObjectStore, base_tree: str, diff: Diff, limits: DiffConfig) -> Trial:
    refuse_other_readings(store, base_tree, diff, limits)
    base = _named_files(store, base_tree, diff)
    _refuse_large_files(store.sizes_of({entry.oid for entry in base.values()}), base, diff, limits)
    read_blob = store.reader_of({entry.oid for entry in base.values()})
    intent = Intent(base, read_blob, store.algorithm, Budget(limits, diff.inflated_bytes))
    meant = intent.follow(diff.sections)
    changes = tuple(filter(None, (_change(path, base.get(path), meant.get(path)) for path in diff.paths)))
    if not changes:
        raise refusal("The diff changes nothing: its result is the tree that it starts from")
    try:
        spliced = splice(store.algorithm, store.entries, base_tree, {c.path: c.new for c in changes})
    except PathConflict as conflict:
        raise refusal(
            "The diff does not apply: one name would be both a directory and a file, link or submodule",
            "Choose another name, or delete what is in the way in the same diff.",
            path=conflict.path,
            line=next(s.line for s in diff.sections if f"{s.path}/".startswith(f"{conflict.path}/")),
        ) from None
    known = {entry.oid for entry in base.values()}
    blobs = [GitObject(c.new.oid, "blob", c.content) for c in changes if c.new and c.new.oid not in known]
    pack = make_pack(store.algorithm, blobs + spliced.objects)
    applied = _git_apply(store, base, diff, pack)
    for path in sorted(applied.keys() | meant.keys()):
        if applied.get(path) != (meant[path].entry if path in meant else None):
            raise _misread(diff, path)
    return Trial(spliced.tree, changes, pack, spliced.folders)


def _named_files(store: ObjectStore, tree: str, diff: Diff) -> dict[str, Entry]:
    files = {}
    for section in diff.sections:
        for path in {section.old_path, section.path}:
            if names_git_folder(path):
                fix = "Leave git's own files out of the diff."
                raise refusal("The path has a `.git` component", fix, path=path, line=section.line)
            entry = store.entry_at(tree, path)
            if entry and entry.mode == SUBMODULE:
                raise submodule_refusal(section)
            if entry and entry.is_regular_file:  # Old trees hold modes such as 100664.
                files[path] = Entry(EXECUTABLE if int(entry.mode, 8) & 0o100 else FILE, entry.oid)
            elif entry and entry.mode != FOLDER:
                files[path] = entry
    return files


def _refuse_large_files(
    sizes: Mapping[str, int], base: dict[str, Entry], diff: Diff, limits: DiffConfig
) -> None:
    """Go by sizes alone, before any content is read."""
    if (total := sum(sizes[entry.oid] for entry in base.values())) > limits.max_touched_bytes:
        raise refusal(
            f"The diff is too large: the files that it names have {total:,} bytes, "
            f"past the limit of {limits.max_touched_bytes:,}",
            SPLIT.format("max_touched_bytes"),
        )
    budget = Budget(limits, diff.inflated_bytes)
    for section in diff.sections:
        if section.action == "copy" and section.old_path in base:
            budget.grow(sizes[base[section.old_path].oid], section)


def _change(path: str, old: Entry | None, new: File | None) -> Change | None:
    if new is None:
        return old and Change(path, old, None, None)
    if new.entry == old:
        return None
    return Change(path, old, new.entry, sha256(new.content), new.content)


def _git_apply(store: ObjectStore, base: dict[str, Entry], diff: Diff, pack: bytes) -> dict[str, Entry]:
    """What git makes of an index that holds only the files that the diff names."""
    # Given the expected objects, git still derives each text file but writes none, which saves most of
    # its time. It would not derive a binary file, though.
    is_worth_packing = len(diff.sections) > _MANY_FILES and not any(s.binary for s in diff.sections)
    with store.quarantine(pack if is_worth_packing else None) as quarantine:
        try:
            return apply_to_files(quarantine, base, diff.data)
        except Rejected as rejection:
            raise _rejected(diff, str(rejection)) from None


def _rejected(diff: Diff, error: str) -> Refusal:
    said = one_line(error.partition(": ")[2][:300])
    is_series = len({section.commit for section in diff.sections}) > 1
    named = [section for section in diff.sections if section.old_path in error or section.path in error]
    section = max(named, key=lambda section: len(section.path), default=diff.sections[0])
    cause = f"The {'series' if is_series else 'diff'} does not apply, for git says: {said}"
    how_to_fix = SQUASH if is_series else REMAKE
    if "beyond a symbolic link" in error:
        how_to_fix += " Add --no-renames: git cannot both rename a link and make a folder in its place."
    if "lacks filename information" in error and any(" /" in each.path for each in diff.sections):
        how_to_fix = (
            "Rename the folder whose name ends in a space, or ask the operator for git 2.45 or newer."
        )
    return section.refusal(cause, how_to_fix) if named else refusal(cause, how_to_fix)


def _misread(diff: Diff, path: str) -> Refusal:
    about = [section for section in diff.sections if path in (section.old_path, section.path)]
    sources = {section.old_path for section in about}
    if sum(section.path in sources or section.old_path in sources for section in diff.sections) > 1:
        cause = "The series touches a file twice, and git would not apply the steps in their order"
        return refusal(cause, SQUASH, path=path, line=about[-1].line)
    cause = "The diff is ambiguous: git would give another result than its headers and line numbers describe"
    return refusal(cause, path=path, line=about[0].line if about else 0)
