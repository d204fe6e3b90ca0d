"""The SQLite database: its versions, and durable transactions."""

import base64
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from control_plane.errors import GateError
from control_plane.state.migrations import MIGRATIONS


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
                for connection in (self._writer, self._reader):
                    connection.execute("PRAGMA cache_size = -512")  # KiB. The kernel has the pages too.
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
        self._writer.create_function("from_base64", 1, lambda text: base64.b64decode(text).decode())
        for reached, script in enumerate(MIGRATIONS[version:], start=version + 1):
            self._writer.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {reached}; COMMIT;")

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._read_lock, _as_storage_fault():
            return self._reader.execute(query, values).fetchall()

    @contextmanager
    def transaction(self, sync: bool = True) -> Iterator[sqlite3.Connection]:
        """Other writers wait, so `rows` inside it sees a state that cannot change meanwhile.

        Without `sync`, it outlasts a power cut only once a later transaction has been synced.
        """
        with self._write_lock, _as_storage_fault(), self._writer:
            self._writer.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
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
