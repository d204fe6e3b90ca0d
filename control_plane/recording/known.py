"""The record as the journal knows it: verified entries, and the ledger that follows from them."""

from collections.abc import Iterator
from functools import lru_cache

from control_plane.errors import GateError
from control_plane.git.repository import Branch, Repository
from control_plane.record import ledger
from control_plane.record.attestation import Landing
from control_plane.record.chain import ChainEntry
from control_plane.record.files import whole_ledger
from control_plane.record.format2 import MERGE_PREFIX
from control_plane.record.paths import LEDGER, RECEIPTS, receipt_path
from control_plane.record.verifier import VerifiedEntry, recall_entry
from control_plane.recording.checkout_files import checkout_serves
from control_plane.state.journal import Journal, JournalRow, Standing


def journal_row(entry: VerifiedEntry, standing: Standing) -> JournalRow:
    facts = entry.facts
    row = JournalRow(facts.name, entry.commit, standing, entry.attestation, entry.receipt)
    if isinstance(facts, Landing):
        return row._replace(
            request_id=facts.request_id, verdict=facts.verdict, moves_gate=bool(facts.gate_row)
        )
    return row


def recall(row: JournalRow) -> VerifiedEntry:
    assert row.standing != "inherited"
    return recall_entry(row.name, row.commit, row.attestation, row.receipt)


class KnownRecord:
    def __init__(self, repository: Repository, journal: Journal, branch: Branch) -> None:
        self._repository, self._journal, self._branch = repository, journal, branch
        self._entry_at = lru_cache(maxsize=None)(lambda commit: recall(journal.row(commit)))

    def entries(self) -> list[VerifiedEntry]:
        """Oldest first."""
        return [recall(row) for row in self._journal.verified()]

    def entries_not_in(self, tree: str) -> list[VerifiedEntry]:
        """Those whose receipt the tree lacks."""
        store = self._repository.store
        have = store.listing(store.entry_at(tree, RECEIPTS))
        return [
            recall(self._journal.row(link.commit))
            for link in self._journal.links()
            if link.standing in ("recorded", "lost")
            and not link.name.startswith(MERGE_PREFIX)
            and receipt_path(link.name).rpartition("/")[2] not in have
        ]

    def entries_after(self, number: int) -> Iterator[tuple[int, VerifiedEntry]]:
        return ((number, recall(row)) for number, row in self._journal.verified_after(number))

    def landing_file(self, request_id: str, tag: str, name: str) -> bytes:
        """Empty if there is no such file. The journal finds the entry, whatever the evidence ref says."""
        row = self._journal.landing_of(request_id, tag)
        if row is None or row.standing == "lost":
            raise GateError(f"The evidence of {tag} is lost.", "Its receipt is still in the public folder.")
        entry = ChainEntry.at(self._repository.store, row.commit)
        return entry.store.file_at(entry.tree, name) or b""

    def gate_moves(self) -> list[VerifiedEntry]:
        return [self._entry_at(commit) for commit in self._journal.gate_moves()]

    def ledger(self) -> bytes | None:
        """With the rows that people wrote, and with all the chain's."""
        repository = self._repository
        if checkout_serves(repository, self._branch):
            kept = repository.read_file(self._branch, LEDGER, ledger.MAX_BYTES)
        else:
            kept = repository.committed_file(repository.tip(self._branch), LEDGER, ledger.MAX_BYTES)
        return whole_ledger(kept, self.gate_moves())
