"""Bringing the evidence ref and the journal level, under the repository's lock."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from securesystemslib.signer import Key

from control_plane.errors import GateError
from control_plane.git.objects import GitObject, make_object
from control_plane.git.pack_format import make_pack, read_pack
from control_plane.git.patching import derive_objects
from control_plane.git.repository import Repository
from control_plane.record.attestation import Landing, claimed_facts
from control_plane.record.chain import ChainEntry, tag_object
from control_plane.record.format1 import ATTESTATION, PATCH, RECEIPT
from control_plane.record.format2 import Merge
from control_plane.record.paths import EVIDENCE_REF, tag_ref
from control_plane.record.signing import names_any_of
from control_plane.record.verifier import BadEntry, VerifiedEntry, require_consistent, verify_entry
from control_plane.recording.known import journal_row, recall
from control_plane.recording.survey import RESTORE_FROM_STATE, RecordLost, Survey, survey
from control_plane.recording.tags import restore_tags
from control_plane.state.journal import Journal, JournalRow, Link


class Mended(NamedTuple):
    restored: list[str]  # The entries that the evidence ref got back.
    taken_in: list[str]  # Those that the journal got.
    finished: list[VerifiedEntry]  # Those that a killed process had left half written.


def mend(repository: Repository, journal: Journal, keys: Sequence[Key], inherit: bool = False) -> Mended:
    """With `inherit`, as for a new gate, the chain may end in entries of a key that is not among `keys`."""
    found = survey(repository, journal)
    taken_in = _take_in(repository, journal, found, keys, inherit)
    if found.lost_names:
        raise RecordLost(found.lost_names)
    to_restore = []
    for link in found.absent:
        if link.standing == "sealed" and (
            link in found.lost or _is_overtaken(repository, journal, found, link)
        ):
            journal.abandon(journal.row(link.commit))
            continue
        if link in found.rebuildable:
            _rebuild(repository, journal, link)
        to_restore.append(link)
    if to_restore:
        repository.move_refs({EVIDENCE_REF: (found.ref, to_restore[-1].commit)})
    sealed = journal.sealed()
    rows = [*(journal.row(link.commit) for link in to_restore if link.standing == "recorded"), *sealed]
    restore_tags(repository, [recall(row) for row in rows])
    for row in sealed:
        journal.finish(row.commit)
    if bare := [link.commit for link in found.links if not link.has_objects]:
        journal.keep_objects(
            (commit, _own_objects(ChainEntry.at(repository.store, commit))) for commit in bare
        )
    return Mended([link.name for link in to_restore], taken_in, [recall(row) for row in sealed])


def _take_in(
    repository: Repository, journal: Journal, found: Survey, keys: Sequence[Key], inherit: bool
) -> list[str]:
    newer = {entry.commit for entry in found.newer_than_journal}
    rows = []
    for entry in found.unknown:
        try:
            rows.append(_checked_row(entry, keys, inherit or entry.commit not in newer))
        except BadEntry as error:
            raise (GateError(error.reason, RESTORE_FROM_STATE) if found.absent else error) from None
    found.require_no_fork()
    for link in found.links:
        inherited = link.standing == "inherited" and link not in found.absent
        if inherited and names_any_of(journal.row(link.commit).attestation, keys):
            rows.append(_checked_row(ChainEntry.at(repository.store, link.commit), keys, False))
    if rows:
        entries = (ChainEntry.at(repository.store, row.commit) for row in rows)
        copies = (
            (row, _own_objects(entry), entry.previous) for row, entry in zip(rows, entries, strict=True)
        )
        journal.take_in(copies, was_behind=bool(newer) and not inherit)
    return [row.name for row in rows]


def _checked_row(entry: ChainEntry, keys: Sequence[Key], may_inherit: bool) -> JournalRow:
    if may_inherit:
        require_consistent(entry)
        if not names_any_of(attestation := entry.file(ATTESTATION), keys):
            return JournalRow(entry.name, entry.commit, "inherited", attestation, entry.file(RECEIPT))
    return journal_row(verify_entry(entry, keys), "recorded")


def _is_overtaken(repository: Repository, journal: Journal, found: Survey, link: Link) -> bool:
    """Whether someone else took the tag, or moved the evidence ref or the branch, before it could."""
    facts = claimed_facts(journal.row(link.commit).attestation)
    if isinstance(facts, Merge) and not has_moved_branch(repository, facts):
        return True
    taken = isinstance(facts, Landing) and repository.resolve(tag_ref(facts.tag)) not in (
        None,
        facts.tag_object,
    )
    return taken or bool(found.newer_than_journal)


def has_moved_branch(repository: Repository, merge: Merge) -> bool:
    tip = repository.tip(merge.branch)
    return tip is not None and repository.is_ancestor(merge.new_tip, tip)


def _rebuild(repository: Repository, journal: Journal, link: Link) -> None:
    store, facts = repository.store, claimed_facts(journal.row(link.commit).attestation)
    objects = read_pack(store.algorithm, journal.objects(link.commit))
    if isinstance(facts, Landing):
        with store.quarantine(make_pack(store.algorithm, objects)) as kept:
            patch = ChainEntry.at(kept, link.commit).file(PATCH)
        objects += derive_objects(store, store.tree_of(facts.base), patch, facts.tree)
    repository.add_objects(objects)


def _own_objects(entry: ChainEntry) -> bytes:
    store, facts = entry.store, claimed_facts(entry.file(ATTESTATION))
    objects: list[GitObject] = [
        make_object(store.algorithm, "commit", store.read(entry.commit)),
        make_object(store.algorithm, "tree", store.read(entry.tree)),
        *(make_object(store.algorithm, "blob", entry.file(name)) for name in store.entries(entry.tree)),
    ]
    if isinstance(facts, Landing):
        objects += [
            make_object(store.algorithm, "commit", store.read(facts.commit)),
            tag_object(store.algorithm, facts),
        ]
    if isinstance(facts, Merge):
        commits = list(
            dict.fromkeys([facts.old_tip, *(change.commit for change in facts.changes), facts.new_tip])
        )
        for parent, commit in pairwise(commits):
            objects.append(make_object(store.algorithm, "commit", store.read(commit)))
            objects += store.objects_between(store.tree_of(parent), store.tree_of(commit))
    return make_pack(store.algorithm, objects)
