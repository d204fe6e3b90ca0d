"""Landings' tags: making the missing ones again. The caller holds the repository's lock."""

from collections.abc import Sequence
from typing import NamedTuple

from control_plane.git.repository import Repository
from control_plane.record.chain import tag_object
from control_plane.record.files import landings_in
from control_plane.record.paths import TAG_PREFIX, tag_ref
from control_plane.record.verifier import VerifiedEntry


class Restored(NamedTuple):
    restored: list[str]
    differing: list[str]  # There but not as signed. They are left alone, for a person to look at.


def restore_tags(repository: Repository, entries: Sequence[VerifiedEntry]) -> Restored:
    present = repository.refs(tag_ref(TAG_PREFIX)) if entries else {}
    whole = repository.store.sizes_of_those_present([*present.values()])
    missing, differing = {}, []
    for landing in landings_in(entries):
        tagged = present.get(tag_ref(landing.tag))
        if tagged not in (None, landing.tag_object):
            differing.append(landing.tag)
        elif tagged not in whole and repository.store.has(landing.commit):
            missing[landing.tag] = tag_object(repository.algorithm, landing)
    if missing:
        repository.add_objects(missing.values())
        repository.move_refs(
            {tag_ref(name): (present.get(tag_ref(name)), tag.oid) for name, tag in missing.items()}
        )
    return Restored(list(missing), differing)


def delete_broken_tags(repository: Repository) -> None:
    """One tag whose objects are missing stops every `git gc` and `git fetch`."""
    tags = repository.refs(tag_ref(TAG_PREFIX))
    if broken := {ref: (oid, None) for ref, oid in tags.items() if not repository.resolve(f"{oid}^{{tree}}")}:
        repository.move_refs(broken)
