"""Finished runs, each a fact about a tree."""

import zlib
from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import AwareDatetime

from control_plane.state.database import Database
from control_plane.state.request import Stored, Verdict
from control_plane.state.usage import charge
from control_plane.text import canonical_json


class KnownRun(Stored):
    """All of a run but its bulk."""

    number: int = 0
    key: str  # The same for the same tree, command, sandbox and settings.
    tree: str
    command: list[str]
    started_at: AwareDatetime
    verdict: Verdict
    why: str
    is_rough: bool = False  # It did not pass on an overlay, and no plain tree has confirmed that.
    seconds: float
    on_overlay: bool
    gave_report: bool  # Readable or not.
    tests: dict[str, int] | None  # The report's counts.
    owes_report: bool = False  # Never stored: it depends on the base of whoever asks.


class RunTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: KnownRun, parts: Mapping[str, bytes], payer: str | None) -> KnownRun:
        packed = {name: zlib.compress(content, 1) for name, content in parts.items()}
        # Whatever comes to rest on this run is synced, and the run with it.
        with self._database.transaction(sync=False) as transaction:
            row = (
                run.key,
                run.tree,
                canonical_json(run.command),
                run.started_at.isoformat(),
                run.gave_report,
                run.model_dump_json(),
            )
            number = transaction.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
            transaction.executemany(
                "INSERT INTO run_parts VALUES (?, ?, ?)", [(number, *part) for part in packed.items()]
            )
            if payer:
                charge(transaction, payer, sum(map(len, packed.values())))
        return run.model_copy(update={"number": number})

    def _where(self, condition: str, *values: object) -> list[KnownRun]:
        rows = self._database.rows(f"SELECT number, facts FROM runs WHERE {condition}", *values)
        return [
            KnownRun.model_validate_json(facts).model_copy(update={"number": number})
            for number, facts in rows
        ]

    def latest(self, key: str) -> KnownRun | None:
        return next(iter(self._where("key = ? ORDER BY number DESC LIMIT 1", key)), None)

    def before(self, run: KnownRun) -> list[KnownRun]:
        """The earlier runs of that command on that tree, under any settings."""
        condition = "tree = ? AND command = ? AND number < ? ORDER BY number"
        return self._where(condition, run.tree, canonical_json(run.command), run.number)

    def get(self, number: int) -> KnownRun | None:
        return next(iter(self._where("number = ?", number)), None)

    def all_of(self, key: str) -> list[KnownRun]:
        return self._where("key = ? ORDER BY number", key)

    def gave_report(self, tree: str, command: Sequence[str]) -> bool | None:
        """Whether any run of that command on that tree did. None if there has been no run."""
        query = "SELECT max(gave_report) FROM runs WHERE tree = ? AND command = ?"
        found = self._database.rows(query, tree, canonical_json(command))[0][0]
        return None if found is None else bool(found)

    def ever_gave_report(self, command: Sequence[str]) -> bool:
        query = "SELECT 1 FROM runs WHERE command = ? AND gave_report LIMIT 1"
        return bool(self._database.rows(query, canonical_json(command)))

    def part(self, number: int, name: str) -> bytes | None:
        rows = self._database.rows("SELECT content FROM run_parts WHERE run = ? AND name = ?", number, name)
        return zlib.decompress(rows[0][0]) if rows else None

    def forget_before(self, moment: datetime) -> None:
        if self._database.rows("SELECT 1 FROM runs WHERE started_at < ? LIMIT 1", moment.isoformat()):
            with self._database.transaction(sync=False) as transaction:
                old = "SELECT number FROM runs WHERE started_at < ?"
                transaction.execute(f"DELETE FROM run_parts WHERE run IN ({old})", (moment.isoformat(),))
                transaction.execute(f"DELETE FROM runs WHERE number IN ({old})", (moment.isoformat(),))
