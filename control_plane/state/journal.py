"""The journal: each signed landing, written down before git is touched."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass

from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.model import Outcome
from control_plane.record.paths import EVIDENCE_REF, attestation_path_beside
from control_plane.state.audit import write_audit
from control_plane.state.database import Database

GATE = "(gate)"


@dataclass(frozen=True)
class SealedLanding:
    """All that a landing adds to the repository, ready to be written any number of times."""

    request_id: str
    evidence_commit: str
    receipt: bytes
    attestation: bytes
    outcome: Outcome
    pack: bytes


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, sealed: SealedLanding) -> None:
        outcome = sealed.outcome
        with self._database.transaction() as transaction:
            transaction.execute(
                "INSERT INTO journal VALUES (NULL, ?, 0, ?, ?, ?, ?, ?, ?)",
                (
                    sealed.request_id,
                    sealed.evidence_commit,
                    outcome.receipt_path,
                    sealed.receipt,
                    sealed.attestation,
                    outcome.model_dump_json(),
                    sealed.pack,
                ),
            )
            write_audit(
                transaction, "sealed", GATE, request_id=sealed.request_id, evidence=sealed.evidence_commit
            )

    def finish(self, transaction: sqlite3.Connection, request_id: str) -> None:
        # Git holds the objects now.
        transaction.execute("UPDATE journal SET finished = 1, pack = x'' WHERE request_id = ?", (request_id,))

    def abandon(self, transaction: sqlite3.Connection, request_id: str) -> None:
        transaction.execute("DELETE FROM journal WHERE request_id = ?", (request_id,))

    def unfinished(self) -> list[SealedLanding]:
        rows = self._database.rows(
            "SELECT request_id, evidence_commit, receipt, attestation, outcome, pack FROM journal "
            "WHERE NOT finished ORDER BY number"
        )
        return [
            SealedLanding(
                request_id, commit, receipt, attestation, Outcome.model_validate_json(outcome), pack
            )
            for request_id, commit, receipt, attestation, outcome, pack in rows
        ]

    def last_evidence(self) -> str | None:
        query = "SELECT evidence_commit FROM journal WHERE finished ORDER BY number DESC LIMIT 1"
        return next((commit for (commit,) in self._database.rows(query)), None)

    def require_last_evidence_in(self, repository: Repository) -> None:
        known, head = self.last_evidence(), repository.resolve(EVIDENCE_REF)
        if known and not (head and repository.is_ancestor(known, head)):
            raise GateError(
                f"{EVIDENCE_REF} no longer holds the last landing, and a new one would hide that loss.",
                f"Restore it with `git update-ref {EVIDENCE_REF} {known}`.",
            )

    def public_files(self, after: int) -> Iterator[tuple[int, str, bytes]]:
        query = (
            "SELECT number, receipt_path, receipt, attestation FROM journal "
            "WHERE finished AND number > ? ORDER BY number LIMIT 200"
        )
        while page := self._database.rows(query, after):
            for number, path, receipt, attestation in page:
                yield number, path, receipt
                yield number, attestation_path_beside(path), attestation
            after = page[-1][0]
