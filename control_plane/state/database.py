"""The SQLite database: its versions, and durable transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from control_plane.errors import GateError

# Entry N takes the database from version N to N + 1. A released entry never changes.
MIGRATIONS = [
    """
    CREATE TABLE audit (id INTEGER PRIMARY KEY AUTOINCREMENT, entry TEXT NOT NULL, hash TEXT NOT NULL);
    CREATE TABLE tokens (
        digest TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
        created_at TEXT NOT NULL, revoked_at TEXT
    );
    CREATE UNIQUE INDEX live_tokens ON tokens (name) WHERE revoked_at IS NULL;
    CREATE TABLE requests (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, retry_key TEXT NOT NULL, state TEXT NOT NULL,
        proposer TEXT NOT NULL, tag TEXT NOT NULL, review_sha256 TEXT NOT NULL, verdict TEXT,
        facts TEXT NOT NULL
    );
    CREATE INDEX requests_by_state ON requests (state);
    CREATE INDEX requests_by_retry ON requests (retry_key);
    CREATE INDEX landed_reviews ON requests (review_sha256) WHERE state = 'landed';
    CREATE UNIQUE INDEX reserved_tags ON requests (tag) WHERE state IN ('pending', 'landing', 'landed');
    CREATE TABLE payloads (
        request_id TEXT PRIMARY KEY, diff BLOB NOT NULL, paths BLOB NOT NULL, pack BLOB NOT NULL,
        review BLOB NOT NULL, contents TEXT NOT NULL
    );
    CREATE TABLE journal (
        number INTEGER PRIMARY KEY AUTOINCREMENT, request_id TEXT NOT NULL UNIQUE, finished INTEGER NOT NULL,
        evidence_commit TEXT NOT NULL, receipt_path TEXT NOT NULL, receipt BLOB NOT NULL,
        attestation BLOB NOT NULL, outcome TEXT NOT NULL, pack BLOB NOT NULL
    );
    CREATE INDEX unfinished_landings ON journal (number) WHERE NOT finished;
    """,
]


class StorageFault(GateError):
    def __init__(self, error: sqlite3.Error) -> None:
        super().__init__(
            f"The gate's database cannot be used ({error}), so nothing was changed.",
            "Free space on the state folder's disk, check its permissions, and try again.",
        )


class Database:
    """One connection writes and one reads, so that a read never waits for a sync to disk."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self._write_lock, self._read_lock = threading.Lock(), threading.Lock()
        address = f"{path.as_uri()}?mode={'rwc' if create else 'rw'}"
        with _as_storage_fault():
            self._writer, self._reader = (
                sqlite3.connect(address, timeout=10, uri=True, isolation_level=None, check_same_thread=False)
                for _ in range(2)
            )
            try:
                self._migrate()
            except BaseException:
                self.close()
                raise

    def _migrate(self) -> None:
        version = self._writer.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise GateError(
                f"The state database has version {version}, newer than this release's {len(MIGRATIONS)}.",
                "Upgrade uni-gate. The database was not changed.",
            )
        self._writer.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        for reached, script in enumerate(MIGRATIONS[version:], start=version + 1):
            self._writer.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {reached}; COMMIT;")

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._read_lock, _as_storage_fault():
            return self._reader.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Other writers wait, so `rows` inside it sees a state that cannot change meanwhile."""
        with self._write_lock, _as_storage_fault(), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._reader.close()
            self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def _as_storage_fault() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StorageFault(error) from error
