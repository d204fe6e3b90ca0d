"""Restoring tags, receipts and rows from the evidence ref."""

from collections.abc import Sequence
from typing import NamedTuple

from control_plane.errors import GateError
from control_plane.git.objects import make_pack
from control_plane.git.repository import Repository
from control_plane.model import TAG_PREFIX
from control_plane.record.chain import FETCH_HINT, tag_object, walk_chain
from control_plane.record.files import Record, files_to_write
from control_plane.record.paths import EVIDENCE_REF, tag_ref
from control_plane.state.lock import locked
from control_plane.text import sha256


class Synced(NamedTuple):
    restored: list[str]
    differing: list[str]  # There but not as signed. They are left alone, for a person to look at.


def sync(repository: Repository) -> Synced:
    with locked(repository.common_dir):
        records = [entry.record() for entry in walk_chain(repository)][::-1]
        if not records and repository.refs(tag_ref(TAG_PREFIX)):
            raise GateError(f"There are landings' tags here, but no {EVIDENCE_REF}.", FETCH_HINT)
        tags, files = _restore_tags(repository, records), restore_files(repository, records)
    return Synced(tags.restored + files.restored, tags.differing + files.differing)


def _restore_tags(repository: Repository, records: Sequence[Record]) -> Synced:
    present, missing, differing = repository.refs(tag_ref(TAG_PREFIX)), {}, []
    for landing, receipt, _ in records:
        tag = tag_object(repository.algorithm, landing)
        if tag.oid != landing.tag_object or sha256(receipt) != landing.receipt_sha256:
            raise GateError(f"The evidence of {landing.tag} is damaged.", "Run `uni-gate verify --all`.")
        if tag_ref(landing.tag) not in present:
            missing[landing.tag] = tag
        elif present[tag_ref(landing.tag)] != tag.oid:
            differing.append(landing.tag)
    if missing:
        repository.add_objects(make_pack(repository.algorithm, missing.values()))
        repository.move_refs({tag_ref(name): (None, tag.oid) for name, tag in missing.items()})
    return Synced(list(missing), differing)


def restore_files(repository: Repository, records: Sequence[Record]) -> Synced:
    """The caller holds the repository's lock."""
    own = {path for record in records for path in record.own_files()}
    synced = Synced([], [])
    for path, content in files_to_write(repository.files.read, records).items():
        if path in own and repository.files.status(path):
            synced.differing.append(path)
        else:
            repository.files.write(path, content)
            synced.restored.append(path)
    return synced
