"""Gathering what `verify` checks: one tag, the whole chain, or one attestation."""

from collections.abc import Sequence
from contextlib import suppress

from securesystemslib.signer import Key

from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.record.attestation import claimed_facts
from control_plane.record.case import Case, Replayer
from control_plane.record.chain import FETCH_HINT, ChainEntry, find_entry, whole_chain
from control_plane.record.deployed_state import verdicts_by_tag
from control_plane.record.format1 import ATTESTATION
from control_plane.record.paths import (
    DEPLOYED_STATE,
    EVIDENCE_REF,
    RECEIPT_PREFIX,
    RECEIPTS,
    TAG_PREFIX,
    tag_ref,
)


class Cases:
    def __init__(self, repository: Repository, keys: Sequence[Key], replayer: Replayer | None) -> None:
        self._repository, self._keys, self._replayer = repository, keys, replayer
        self._rows = verdicts_by_tag((repository.files and repository.files.read(DEPLOYED_STATE)) or b"")

    def _of(self, entry: ChainEntry) -> Case:
        attestation = entry.store.file_at(entry.tree, ATTESTATION) or b""
        return Case(attestation, self._keys, entry.name, self._repository, entry, self._rows, self._replayer)

    def at(self, commit: str) -> Case:
        return self._of(ChainEntry.at(self._repository.store, commit))

    def of_tag(self, tag: str) -> Case:
        return self._of(find_entry(self._repository, tag))

    def of_attestation(self, attestation: bytes, tag: str | None) -> Case:
        """With whatever this clone has of that landing."""
        case = Case(attestation, self._keys, tag, row_verdicts=self._rows, replayer=self._replayer)
        with suppress(GateError):
            attested = claimed_facts(attestation).name
            if self._repository.resolve(tag_ref(attested)):
                case.given_repository = self._repository
                case.given_entry = find_entry(self._repository, attested)
        return case

    def chain(self) -> tuple[list[str], list[str]]:
        """Each entry's commit, oldest first; and the landings that only a tag, receipt or row claims."""
        # The claims come first: a landing made meanwhile reaches the chain before it makes any.
        claimed = {ref.removeprefix(tag_ref("")) for ref in self._repository.refs(tag_ref(TAG_PREFIX))}
        for receipt in (self._repository.root / RECEIPTS).glob(f"{RECEIPT_PREFIX}*.md"):
            claimed.add(receipt.stem.removeprefix(RECEIPT_PREFIX).replace("_", "/"))
        entries = whole_chain(self._repository)
        if not entries:
            raise GateError(f"There is no {EVIDENCE_REF} here, so there is nothing to verify.", FETCH_HINT)
        unattested = (claimed | set(self._rows)) - {entry.name for entry in entries}
        return [entry.commit for entry in entries], sorted(unattested)
