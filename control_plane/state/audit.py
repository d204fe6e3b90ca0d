"""The hash-chained audit log. A row shares its action's transaction, so neither exists alone."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from typing import Any

from control_plane.clock import now
from control_plane.errors import GateError
from control_plane.state.database import Database
from control_plane.text import canonical_json, encode, sha256

GATE = "(gate)"  # The actor of what the gate does by itself. No token can have this name.
_BEFORE_FIRST = "0" * 64
log = logging.getLogger(__name__)


def write_audit(transaction: sqlite3.Connection, event: str, actor: str, **details: object) -> str:
    last = transaction.execute("SELECT hash FROM audit ORDER BY id DESC LIMIT 1").fetchone()
    previous = last[0] if last else _BEFORE_FIRST
    facts = {"event": event, "actor": actor, **details}
    entry = canonical_json({"format": 1, "at": now().isoformat(), "previous": previous, **facts})
    row = transaction.execute("INSERT INTO audit (entry, hash) VALUES (?, ?)", (entry, sha256(encode(entry))))
    log.info(event, extra={"facts": facts})
    return str(row.lastrowid)


def read_audit(database: Database) -> Iterator[dict[str, Any]]:
    """Every row in order, each checked against the one before."""
    written = max(
        (row[0] for row in database.rows("SELECT seq FROM sqlite_sequence WHERE name = 'audit'")), default=0
    )
    number, previous = 0, _BEFORE_FIRST
    while page := database.rows(
        "SELECT id, entry, hash FROM audit WHERE id > ? ORDER BY id LIMIT 1000", number
    ):
        for row_id, text, digest in page:
            number += 1
            if row_id != number:
                raise _broken(number, "is missing")
            if sha256(encode(text)) != digest:
                raise _broken(number, "was altered")
            entry = json.loads(text)
            if entry["previous"] != previous:
                raise _broken(number, "does not follow the row before it")
            previous = digest
            yield {"id": row_id, **entry, "hash": digest}
    if number < written:
        raise _broken(number + 1, "is missing")


def _broken(number: int, problem: str) -> GateError:
    return GateError(
        f"The audit chain is broken: row {number} {problem}.",
        "Compare it with a backup or an earlier export, and find out who could write to the state folder.",
    )
