"""The evidence ref: one commit per landing, on top of the one before and of the landed commit."""

from collections.abc import Iterator
from dataclasses import dataclass

from control_plane.errors import GateError
from control_plane.git.objects import GitObject, header_values, make_tag, message_of
from control_plane.git.repository import Repository
from control_plane.git.store import ObjectStore
from control_plane.record.attestation import landing_in
from control_plane.record.files import Record
from control_plane.record.format1 import Landing
from control_plane.record.paths import EVIDENCE_REF
from control_plane.text import one_line, quote_path

PATCH, BUNDLE, REVIEW, STDOUT, STDERR = "change.patch", "bundle.json", "review.md", "stdout", "stderr"
RECEIPT, ATTESTATION = "receipt.md", "attestation.intoto.json"
ENTRY_FILES = {PATCH, BUNDLE, REVIEW, STDOUT, STDERR, RECEIPT, ATTESTATION}
FETCH_HINT = f"Git does not clone the evidence ref: run `git fetch origin {EVIDENCE_REF}:{EVIDENCE_REF}`."
_SUBJECT = "Evidence for "


def commit_message(spec_path: str, review_path: str) -> str:
    return f"UNI-authored: {quote_path(spec_path)}\n\nLabTeamReview: {quote_path(review_path)}\n"


def entry_message(tag: str) -> str:
    return f"{_SUBJECT}{tag}\n"


def entry_parents(landing: Landing) -> list[str]:
    return [parent for parent in (landing.previous_evidence, landing.commit) if parent]


def tag_object(algorithm: str, landing: Landing) -> GitObject:
    """Follows from the landing alone, so that `sync` can make a pruned tag again, byte for byte."""
    message = f"UNI-authored, with the verdict {landing.verdict}\n\nDiff-SHA256: {landing.diff_sha}\n"
    return make_tag(algorithm, landing.tag, landing.commit, message, landing.landed_at)


@dataclass(frozen=True)
class ChainEntry:
    """One commit of the evidence ref. Nothing in it is trusted until it is verified."""

    store: ObjectStore
    commit: str
    tree: str
    parents: list[str]
    tag: str

    def file(self, name: str) -> bytes:
        content = self.store.file_at(self.tree, name)
        if content is None:
            raise GateError(
                f"The evidence commit {self.commit[:12]} has no {name}.", "Do not trust this entry."
            )
        return content

    def record(self) -> Record:
        attestation = self.file(ATTESTATION)
        return Record(landing_in(attestation), self.file(RECEIPT), attestation)


def walk_chain(repository: Repository) -> Iterator[ChainEntry]:
    """The newest first."""
    commit = repository.resolve(EVIDENCE_REF) and repository.resolve(f"{EVIDENCE_REF}^{{commit}}")
    while commit:
        data = repository.store.read(commit)
        parents = header_values(data, "parent")
        tag = one_line(message_of(data).partition("\n")[0].removeprefix(_SUBJECT))
        yield ChainEntry(repository.store, commit, header_values(data, "tree")[0], parents, tag)
        commit = parents[0] if len(parents) > 1 else None


def find_entry(repository: Repository, tag: str) -> ChainEntry:
    entry = next((entry for entry in walk_chain(repository) if entry.tag == tag), None)
    if entry is None:
        raise GateError(
            f"{EVIDENCE_REF} holds no landing tagged {one_line(tag)}.", f"Check the tag's name. {FETCH_HINT}"
        )
    return entry
