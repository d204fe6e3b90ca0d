"""How much each token has had the gate store today."""

import sqlite3

from control_plane.clock import now
from control_plane.state.database import Database

_ROW_BYTES = 2048  # About what any call leaves in the audit log and the indexes.


def used_today(database: Database, name: str) -> int:
    rows = database.rows("SELECT bytes FROM usage WHERE name = ? AND day = ?", name, f"{now():%F}")
    return int(rows[0][0]) if rows else 0


def charge(transaction: sqlite3.Connection, name: str, size: int) -> None:
    transaction.execute(
        "INSERT INTO usage VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes",
        (name, f"{now():%F}", size + _ROW_BYTES),
    )
