"""Durable requests, and the only moves that their state can make."""

import sqlite3
from collections import Counter
from collections.abc import Sequence

from control_plane.errors import GateError
from control_plane.model import Contents, Payload, Request, State
from control_plane.state.audit import write_audit
from control_plane.state.database import Database
from control_plane.text import decode, encode, one_line

MOVES: dict[State, set[State]] = {
    "pending": {"landing", "denied", "expired", "withdrawn", "stale"},
    "landing": {"landing", "landed", "stale", "error"},
}
_SHORTEST_PREFIX = 4


class UnknownRequest(GateError):
    pass


class Conflict(GateError):
    """The request is not in the state that the caller took it to be in."""


class Requests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _where(self, condition: str, *values: object) -> list[Request]:
        rows = self._database.rows(f"SELECT facts FROM requests WHERE {condition}", *values)
        return [Request.model_validate_json(facts) for (facts,) in rows]

    def get(self, prefix: str) -> Request:
        """The request with this id, or the only one whose id starts so."""
        prefix = one_line(prefix.strip().lower()[:64])
        found = self._where("id >= ? AND id < ? LIMIT 2", prefix, f"{prefix}g")
        if len(prefix) < _SHORTEST_PREFIX or len(found) > 1:
            raise UnknownRequest(f"'{prefix}' could mean several requests.", "Give more of the id.")
        if not found:
            raise UnknownRequest(
                f"No request has the id '{prefix}'.", "Use the request_id that the gate gave."
            )
        return found[0]

    def repeated(self, request_id: str, retry_key: str) -> Request | None:
        found = self._where("id = ?", request_id) or self._where(
            "retry_key = ? AND +state IN ('pending', 'landing')", retry_key
        )
        return next(iter(found), None)

    def holding(self, tag: str) -> Request | None:
        return next(iter(self._where("tag = ? AND state IN ('pending', 'landing', 'landed')", tag)), None)

    def landed_with_review(self, digest: str) -> str | None:
        query = (
            "SELECT tag FROM requests INDEXED BY landed_reviews "
            "WHERE review_sha256 = ? AND state = 'landed' LIMIT 1"
        )
        return next((tag for (tag,) in self._database.rows(query, digest)), None)

    def in_state(self, state: State) -> list[Request]:
        return self._where("state = ? ORDER BY number", state)

    def history(
        self, limit: int, states: Sequence[str] = (), verdict: str = "", text: str = "", before: str = ""
    ) -> list[Request]:
        """The newest first. `text` is looked for in the id, tag, proposer and spec; `before` is an id."""
        searched = "id || ' ' || tag || ' ' || proposer || ' ' || json_extract(facts, '$.change.spec.path')"
        filters: list[tuple[str, Sequence[str]]] = [
            (f"state IN ({', '.join('?' * len(states))})", states),
            ("verdict = ?", [verdict]),
            (f"instr(lower({searched}), lower(?))", [text]),
            ("number < (SELECT number FROM requests WHERE id = ?)", [before]),
        ]
        used = [(condition, values) for condition, values in filters if any(values)]
        where = " AND ".join(condition for condition, _ in used) or "1"
        values = [value for _, some in used for value in some]
        return self._where(f"{where} ORDER BY number DESC LIMIT ?", *values, limit)

    def pending_count(self, proposer: str) -> int:
        query = "SELECT count(*) FROM requests WHERE state = 'pending' AND proposer = ?"
        return int(self._database.rows(query, proposer)[0][0])

    def verdict_counts(self) -> Counter[str]:
        query = "SELECT verdict, count(*) FROM requests WHERE state = 'landed' GROUP BY verdict"
        return Counter(dict(self._database.rows(query)))

    def payload(self, request_id: str) -> Payload:
        query = "SELECT diff, paths, pack, review, contents FROM payloads WHERE request_id = ?"
        diff, paths, pack, review, contents = self._database.rows(query, request_id)[0]
        return Payload(
            diff, tuple(decode(paths).split("\0")), pack, review, Contents.model_validate_json(contents)
        )

    def add(self, transaction: sqlite3.Connection, request: Request, retry_key: str, payload: Payload) -> str:
        change = request.change
        transaction.execute(
            "INSERT INTO requests VALUES (NULL, ?, ?, 'pending', ?, ?, ?, NULL, ?)",
            (
                request.id,
                retry_key,
                request.proposer,
                change.tag,
                change.review.sha256,
                request.model_dump_json(),
            ),
        )
        paths, contents = encode("\0".join(payload.paths)), payload.contents.model_dump_json()
        transaction.execute(
            "INSERT INTO payloads VALUES (?, ?, ?, ?, ?, ?)",
            (request.id, payload.diff, paths, payload.pack, payload.review, contents),
        )
        facts = change.model_dump(include={"tag", "base", "tree", "diff_sha", "bundle"})
        return write_audit(transaction, "proposed", request.proposer, request_id=request.id, **facts)

    def move(
        self, transaction: sqlite3.Connection, seen: Request, event: str, actor: str, **changes: object
    ) -> tuple[Request, str]:
        """Change a request that is still in the state in which it was `seen`. Also gives the audit id."""
        current = self.get(seen.id)
        moved = current.model_copy(update=changes)
        if current.state != seen.state or moved.state not in MOVES.get(current.state, ()):
            raise Conflict(f"The request is already {current.state}.", "The first decision is final.")
        verdict = moved.outcome.verdict if moved.outcome else None
        transaction.execute(
            "UPDATE requests SET state = ?, verdict = ?, facts = ? WHERE id = ?",
            (moved.state, verdict, moved.model_dump_json(), moved.id),
        )
        facts = moved.model_dump(mode="json", include=set(changes), exclude={"outcome": {"output_tail"}})
        return moved, write_audit(
            transaction, event, actor, request_id=moved.id, tree=moved.change.tree, **facts
        )
