"""Names that git reads in one way, and that the author may have meant in another. The tree decides."""

from control_plane.config.gate import DiffConfig
from control_plane.diffs.budget import Budget
from control_plane.diffs.names import USE_PREFIXES, two_files_refusal
from control_plane.diffs.placing import could_apply
from control_plane.diffs.reader import Diff
from control_plane.diffs.sections import Section
from control_plane.git.objects import FOLDER, Entry
from control_plane.git.store import ObjectStore
from control_plane.text import quote_path


def refuse_other_readings(store: ObjectStore, tree: str, diff: Diff, limits: DiffConfig) -> None:
    named = set(diff.paths)
    for section in diff.sections:
        if any(name in named or store.entry_at(tree, name) for name in section.ignored_names):
            raise two_files_refusal(section)
    _refuse_folders_as_prefixes(store, tree, diff.sections, limits)


def _refuse_folders_as_prefixes(
    store: ObjectStore, tree: str, sections: tuple[Section, ...], limits: DiffConfig
) -> None:
    """A folder is surely a prefix once one file that is named under it does not fit the tree that way."""
    users: dict[str, dict[str, Section]] = {}
    for section in sections:
        for prefix in section.odd_prefixes:
            # Only a file's first section starts from the tree.
            users.setdefault(prefix, {}).setdefault(section.old_path, section)
    budget = Budget(limits)
    for prefix, by_path in users.items():
        firsts = list(by_path.values())
        if _fit_unstripped(store, tree, prefix, firsts, limits.max_touched_bytes // len(users), budget):
            raise firsts[0].refusal(
                f"The path is ambiguous, or has no prefix: git would drop {quote_path(f'{prefix}/')} from "
                "it, but the diff fits the repository with that as a folder",
                USE_PREFIXES,
            )


def _fit_unstripped(
    store: ObjectStore, tree: str, prefix: str, sections: list[Section], most_bytes: int, budget: Budget
) -> bool:
    folder = store.entry_at(tree, prefix)
    looks_like_a_prefix = prefix in ("a", "b") or any(section.has_two_prefixes for section in sections)
    if looks_like_a_prefix and not (folder and folder.mode == FOLDER):
        return False
    to_compare: list[tuple[Section, Entry]] = []
    for section in sections:
        entry = store.entry_at(tree, f"{prefix}/{section.old_path}")
        if entry is None and section.action != "create" and not section.creates_if_absent:
            return False
        # One name on both sides is how a diff without prefixes looks, so that the file is there is enough.
        if entry and entry.is_regular_file and section.has_two_prefixes:
            to_compare.append((section, entry))
    oids = {entry.oid for _, entry in to_compare}
    if not oids:
        return True
    sizes = store.sizes_of(oids)
    if sum(sizes[entry.oid] for _, entry in to_compare) > most_bytes:
        return True
    read = store.reader_of(oids)
    return all(could_apply(section, read(entry.oid), budget) for section, entry in to_compare)
