"""Adding a request, and the only moves that its state can make. Only the gate's register imports this."""

import sqlite3

from control_plane.state.audit import write_audit
from control_plane.state.request import OPEN_STATES, Payload, Request, State
from control_plane.state.requests import Conflict
from control_plane.state.usage import charge
from control_plane.text import encode

MOVES: dict[State, set[State]] = {
    "pending": {"landing", "denied", "expired", "withdrawn", "superseded", "error"},
    "landing": {"landed", "stale", "error"},
}
_LARGEST_KEPT_PACK = 256 << 10  # Past this and the diff's own size, the tree is derived again when needed.


def add(transaction: sqlite3.Connection, request: Request, retry_key: str, payload: Payload) -> str:
    change, facts = request.change, request.model_dump_json()
    transaction.execute(
        "INSERT INTO requests VALUES (NULL, ?, ?, 'pending', ?, ?, ?, NULL, ?)",
        (
            request.id,
            retry_key,
            request.proposer,
            change.tag,
            change.review.sha256 if change.review else "",
            facts,
        ),
    )
    bulk = (
        payload.diff,
        encode("\0".join(payload.paths)),
        payload.review,
        payload.contents.model_dump_json(),
        payload.message,
    )
    transaction.execute("INSERT INTO payloads VALUES (?, ?, ?, ?, ?, ?)", (request.id, *bulk))
    if payload.pack and len(payload.pack) <= _LARGEST_KEPT_PACK + len(payload.diff):
        transaction.execute("INSERT INTO trees VALUES (?, ?)", (request.id, payload.pack))
    charge(
        transaction,
        request.proposer,
        len(facts) + len(change.bundle) + sum(len(part) for part in bulk if part),
    )
    details = change.model_dump(include={"tag", "branch", "base", "tree", "diff_sha", "bundle"})
    return write_audit(transaction, "proposed", request.proposer, request_id=request.id, **details)


def replace(transaction: sqlite3.Connection, current: Request, moved: Request) -> None:
    if moved.state != current.state and moved.state not in MOVES.get(current.state, ()):
        raise Conflict.over(current)
    verdict = moved.outcome.verdict if moved.outcome else None
    transaction.execute(
        "UPDATE requests SET state = ?, verdict = ?, facts = ? WHERE id = ?",
        (moved.state, verdict, moved.model_dump_json(), moved.id),
    )
    if moved.state not in OPEN_STATES:
        transaction.execute("DELETE FROM trees WHERE request_id = ?", (moved.id,))
