"""The journal: the state's own copy of each entry of the chain, written before git is touched."""

import sqlite3
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from control_plane.clock import now
from control_plane.state.audit import GATE, write_audit
from control_plane.state.database import Database

Standing = Literal["sealed", "recorded", "inherited", "lost"]
"""Not yet on the evidence ref; on it; on it, but signed by a key that we lack; beyond a noted gap."""


class JournalRow(NamedTuple):
    name: str
    commit: str
    standing: Standing
    attestation: bytes
    receipt: bytes
    request_id: str | None = None
    verdict: str | None = None
    moves_gate: bool = False


class Link(NamedTuple):
    name: str
    commit: str
    standing: Standing
    has_objects: bool


_COLUMNS = "name, evidence_commit, standing, attestation, receipt, request_id, verdict, moves_gate"
_VERIFIED = "standing IN ('recorded', 'lost')"


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _rows(self, condition: str, *values: object) -> list[JournalRow]:
        query = f"SELECT {_COLUMNS} FROM entries WHERE {condition}"
        return [JournalRow(*row) for row in self._database.rows(query, *values)]

    def row(self, commit: str) -> JournalRow:
        return self._rows("evidence_commit = ?", commit)[0]

    def landing_of(self, request_id: str, tag: str) -> JournalRow | None:
        return next(iter(self._rows("request_id = ? AND name = ?", request_id, tag)), None)

    def sealed(self) -> list[JournalRow]:
        return self._rows("standing = 'sealed' ORDER BY position")

    def verified(self) -> list[JournalRow]:
        return self._rows(f"{_VERIFIED} ORDER BY position")

    def gate_moves(self) -> list[str]:
        query = f"SELECT evidence_commit FROM entries WHERE moves_gate AND +{_VERIFIED} ORDER BY position"
        return [commit for (commit,) in self._database.rows(query)]

    def verified_after(self, number: int) -> Iterator[tuple[int, JournalRow]]:
        """In the order in which the journal got them, each with its number."""
        query = f"SELECT number, {_COLUMNS} FROM entries WHERE number > ? AND +{_VERIFIED} ORDER BY number"
        while page := self._database.rows(f"{query} LIMIT 200", number):
            for number, *row in page:
                yield number, JournalRow(*row)

    def links(self) -> list[Link]:
        """Every row without its bulk, oldest first."""
        query = "SELECT name, evidence_commit, standing, length(objects) > 0 FROM entries ORDER BY position"
        return [Link(*row) for row in self._database.rows(query)]

    def head(self) -> str | None:
        """What the evidence ref should point at."""
        query = (
            "SELECT evidence_commit FROM entries WHERE +standing IN ('recorded', 'inherited') "
            "ORDER BY position DESC LIMIT 1"
        )
        return next((commit for (commit,) in self._database.rows(query)), None)

    def objects(self, commit: str) -> bytes:
        """A pack of the entry's own objects. Empty if an earlier release did not keep it."""
        return bytes(
            self._database.rows("SELECT objects FROM entries WHERE evidence_commit = ?", commit)[0][0]
        )

    def begin(self, row: JournalRow, objects: bytes, lost: list[str]) -> None:
        """Write down a new entry. A gap's entry comes with the commits of those that are `lost`."""
        with self._database.transaction() as transaction:
            for commit in lost:
                transaction.execute(
                    "DELETE FROM entries WHERE evidence_commit = ? AND standing = 'inherited'", (commit,)
                )
                transaction.execute(
                    "UPDATE entries SET standing = 'lost' WHERE evidence_commit = ?", (commit,)
                )
            _insert(transaction, row, objects, self._last_position(transaction) + 1)
            write_audit(
                transaction, "sealed", GATE, request_id=row.request_id, name=row.name, evidence=row.commit
            )

    def finish(self, commit: str) -> None:
        # Were this lost in a power cut, the next start would only find the refs in place and say so again.
        with self._database.transaction(sync=False) as transaction:
            transaction.execute(
                "UPDATE entries SET standing = 'recorded' WHERE evidence_commit = ? AND standing = 'sealed'",
                (commit,),
            )

    def abandon(self, row: JournalRow) -> None:
        with self._database.transaction() as transaction:
            transaction.execute("DELETE FROM entries WHERE evidence_commit = ?", (row.commit,))
            write_audit(transaction, "abandoned", GATE, request_id=row.request_id, evidence=row.commit)

    def take_in(self, rows: Iterator[tuple[JournalRow, bytes, str | None]], was_behind: bool) -> None:
        """Copy entries from the evidence ref, each with its objects and the commit that it follows."""
        with self._database.transaction() as transaction:
            names = []
            for row, objects, previous in rows:
                _insert(transaction, row, objects, _make_room(transaction, row.commit, previous))
                names.append(row.name)
            if was_behind:
                transaction.execute("INSERT INTO recoveries VALUES (?)", (now().isoformat(),))
            write_audit(
                transaction,
                "entries_taken_in",
                GATE,
                count=len(names),
                newest=names[-1],
                was_behind=was_behind,
            )

    def keep_objects(self, packs: Iterator[tuple[str, bytes]]) -> None:
        with self._database.transaction() as transaction:
            for commit, pack in packs:
                transaction.execute(
                    "UPDATE entries SET objects = ? WHERE evidence_commit = ?", (pack, commit)
                )

    def recovered_at(self) -> datetime | None:
        """When the state was last found to be older than the record, as a restored backup is."""
        (latest,) = self._database.rows("SELECT max(at) FROM recoveries")[0]
        return datetime.fromisoformat(latest) if latest else None

    @staticmethod
    def _last_position(transaction: sqlite3.Connection) -> int:
        return int(transaction.execute("SELECT coalesce(max(position), 0) FROM entries").fetchone()[0])


def _make_room(transaction: sqlite3.Connection, commit: str, previous: str | None) -> int:
    """The position that `commit` has, or else a free one just after `previous`."""
    query = "DELETE FROM entries WHERE evidence_commit = ? RETURNING position"
    if own := transaction.execute(query, (commit,)).fetchall():
        return int(own[0][0])
    found = transaction.execute("SELECT position FROM entries WHERE evidence_commit = ?", (previous,))
    (after,) = found.fetchone() or (0,)
    transaction.execute("UPDATE entries SET position = position + 1 WHERE position > ?", (after,))
    return int(after) + 1


def _insert(transaction: sqlite3.Connection, row: JournalRow, objects: bytes, position: int) -> None:
    transaction.execute(
        f"INSERT INTO entries (position, {_COLUMNS}, objects) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (position, *row, objects),
    )
