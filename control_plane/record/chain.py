"""The evidence ref: one commit per entry, on top of the entry before and of the commit that it is about."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from control_plane.errors import GateError
from control_plane.git.objects import (
    FILE,
    Entry,
    GitObject,
    header_values,
    make_commit,
    make_object,
    make_tag,
    make_tree,
    message_of,
)
from control_plane.git.repository import Repository
from control_plane.git.store import ObjectStore
from control_plane.record.attestation import Facts, Landing
from control_plane.record.format1 import tag_message
from control_plane.record.format2 import GAP_PREFIX
from control_plane.record.paths import EVIDENCE_REF
from control_plane.text import one_line

FETCH_HINT = f"Git does not clone the evidence ref: run `git fetch origin {EVIDENCE_REF}:{EVIDENCE_REF}`."
_SUBJECT = "Evidence for "


def tag_object(algorithm: str, landing: Landing) -> GitObject:
    """Follows from the landing alone, so that `sync` can make a pruned tag again, byte for byte."""
    message = tag_message(landing.verdict, landing.diff_sha)
    return make_tag(algorithm, landing.tag, landing.commit, message, landing.landed_at)


def entry_objects(
    algorithm: str, facts: Facts, files: Mapping[str, bytes], when: datetime
) -> list[GitObject]:
    """The blobs, their tree, and last the commit."""
    blobs = {name: make_object(algorithm, "blob", content) for name, content in files.items()}
    tree = make_tree(algorithm, {name: Entry(FILE, blob.oid) for name, blob in blobs.items()})
    commit = make_commit(algorithm, tree.oid, facts.entry_parents(), f"{_SUBJECT}{facts.name}\n", when)
    return [*blobs.values(), tree, commit]


@dataclass(frozen=True)
class ChainEntry:
    """One commit of the evidence ref. Nothing in it is trusted until it is verified."""

    store: ObjectStore
    commit: str
    tree: str
    parents: list[str]
    name: str

    @classmethod
    def at(cls, store: ObjectStore, commit: str) -> ChainEntry:
        return cls.parse(store, commit, store.read(commit))

    @classmethod
    def parse(cls, store: ObjectStore, commit: str, data: bytes) -> ChainEntry:
        name = one_line(message_of(data).partition("\n")[0].removeprefix(_SUBJECT))
        return cls(store, commit, header_values(data, "tree")[0], header_values(data, "parent"), name)

    @property
    def previous(self) -> str | None:
        own_parents = 0 if self.name.startswith(f"{GAP_PREFIX}/") else 1
        return self.parents[0] if len(self.parents) > own_parents else None

    def file(self, name: str) -> bytes:
        content = self.store.file_at(self.tree, name)
        if content is None:
            raise GateError(
                f"The evidence commit {self.commit[:12]} has no {name}.", "Do not trust this entry."
            )
        return content


def _newest_first(repository: Repository) -> Iterator[ChainEntry]:
    head = repository.resolve(EVIDENCE_REF) and repository.resolve(f"{EVIDENCE_REF}^{{commit}}")
    for commit, data in repository.store.first_parents(head) if head else ():
        yield (entry := ChainEntry.parse(repository.store, commit, data))
        if entry.previous is None:
            return


def whole_chain(repository: Repository) -> list[ChainEntry]:
    """The oldest first."""
    return list(_newest_first(repository))[::-1]


def find_entry(repository: Repository, name: str) -> ChainEntry:
    entry = next((entry for entry in _newest_first(repository) if entry.name == name), None)
    if entry is None:
        raise GateError(
            f"{EVIDENCE_REF} holds no landing tagged {one_line(name)}.", f"Check the tag's name. {FETCH_HINT}"
        )
    return entry
