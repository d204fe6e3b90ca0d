"""Gathering what `verify` checks: one tag, the whole chain, or one attestation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from securesystemslib.signer import Key

from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.model import TAG_PREFIX
from control_plane.record.attestation import landing_in
from control_plane.record.chain import ATTESTATION, FETCH_HINT, ChainEntry, find_entry, walk_chain
from control_plane.record.deployed_state import verdicts_by_tag
from control_plane.record.paths import DEPLOYED_STATE, EVIDENCE_REF, RECEIPTS, tag_ref
from control_plane.record.verifier import Case, Replayer


class Cases:
    def __init__(self, repository: Repository, keys: Sequence[Key], replayer: Replayer | None) -> None:
        self._repository, self._keys, self._replayer = repository, keys, replayer
        self._rows = verdicts_by_tag(repository.files.read(DEPLOYED_STATE) or b"")

    def _of(self, entry: ChainEntry) -> Case:
        attestation = entry.store.file_at(entry.tree, ATTESTATION) or b""
        return Case(attestation, self._keys, entry.tag, self._repository, entry, self._rows, self._replayer)

    def of_tag(self, tag: str) -> Case:
        return self._of(find_entry(self._repository, tag))

    def of_attestation(self, attestation: bytes, tag: str | None) -> Case:
        """With whatever this clone has of that landing."""
        case = Case(attestation, self._keys, tag, row_verdicts=self._rows, replayer=self._replayer)
        with suppress(GateError):
            attested = landing_in(attestation).tag
            if self._repository.resolve(tag_ref(attested)):
                case.given_repository = self._repository
                case.given_entry = find_entry(self._repository, attested)
        return case

    def of_chain(self) -> tuple[Iterator[Case], list[str]]:
        """Every entry, oldest first; and each tag, receipt or row that claims a landing which none holds."""
        # The claims come first: a landing made meanwhile reaches the chain before it makes any.
        claimed = {ref.removeprefix(tag_ref("")) for ref in self._repository.refs(tag_ref(TAG_PREFIX))}
        for receipt in (self._repository.root / RECEIPTS).glob("uni_authored_*.md"):
            claimed.add(receipt.stem.removeprefix("uni_authored_").replace("_", "/"))
        entries = list(walk_chain(self._repository))[::-1]
        if not entries:
            raise GateError(f"There is no {EVIDENCE_REF} here, so there is nothing to verify.", FETCH_HINT)
        return map(self._of, entries), sorted((claimed | set(self._rows)) - {entry.tag for entry in entries})
