"""The one writer of a request's state. Each change gets its audit row, and is then told to the listeners."""

import logging
import sqlite3
from collections.abc import Callable, Mapping
from typing import Literal

from control_plane.gate.events import Decided, Ended, Event, Filed, Landed, Listener, MergeMoved, Progressed
from control_plane.state import request_writes
from control_plane.state.audit import GATE, write_audit
from control_plane.state.database import Database
from control_plane.state.request import Decision, MergeStatus, Outcome, Payload, Rehearsal, Request, Signature
from control_plane.state.requests import Conflict, Requests

Details = Mapping[str, object]
"""Facts for the audit row alone."""
log = logging.getLogger(__name__)


class Register:
    """Call it while holding no lock: listeners run in the caller's thread, once the change is on disk."""

    def __init__(self, database: Database) -> None:
        self._database, self._requests = database, Requests(database)
        self.listeners: list[Listener] = []

    def file(self, request: Request, retry_key: str, payload: Payload, admit: Callable[[], None]) -> Event:
        """`admit` may raise, and sees a state that cannot change before the request is in it."""
        superseded = None
        with self._database.transaction() as transaction:
            admit()
            earlier = self._requests.get(request.supersedes) if request.supersedes else None
            if earlier and earlier.state == "pending":
                changes = {"state": "superseded", "reason": f"The request {request.id} took its place."}
                superseded = Ended(*_write(transaction, earlier, "superseded", request.proposer, changes))
            audit_id = request_writes.add(transaction, request, retry_key, payload)
        if superseded:
            self._tell(superseded)
        return self._tell(Filed(request, audit_id))

    def decide(self, request: Request, decision: Decision, denial: str = "operator denied") -> Event:
        changes: Details = (
            {"state": "landing"} if decision.approved else {"state": "denied", "reason": denial}
        )
        name = "approved" if decision.approved else "denied"
        return self._tell(
            Decided(*self._move(request, name, decision.by, {**changes, "decision": decision}), decision)
        )

    def sign(self, request: Request, signature: Signature) -> Event:
        """It takes the place of that reviewer's earlier one."""
        with self._database.transaction() as transaction:
            current = self._still(request)
            signatures = (*(each for each in current.signatures if each.by != signature.by), signature)
            moved = _write(transaction, current, "reviewed", signature.by, {"signatures": signatures})
        return self._tell(Progressed(*moved))

    def rehearse(self, request: Request, rehearsal: Rehearsal, actor: str = GATE) -> Event:
        """A rehearsal may end after the decision, so the request's state does not matter."""
        name = "rehearsed" if rehearsal.is_done else "rerun"
        with self._database.transaction() as transaction:
            moved = _write(transaction, self._requests.get(request.id), name, actor, {"rehearsal": rehearsal})
        return self._tell(Progressed(*moved))

    def merge(self, request: Request, status: MergeStatus) -> Event:
        name = "merged" if status.state == "merged" else f"merge_{status.state}"
        return self._tell(
            MergeMoved(*self._move(request, name, status.asked_by or GATE, {"merge": status}), status)
        )

    def launch(self, request: Request, details: Details | None = None) -> Event:
        changes = {"attempts": self._requests.get(request.id).attempts + 1}
        return self._tell(Progressed(*self._move(request, "launched", GATE, changes, details)))

    def change_command(self, request: Request, command: list[str]) -> Event:
        changes = {"change": request.change.model_copy(update={"command": command})}
        return self._tell(
            Progressed(*self._move(request, "command_changed", GATE, changes, {"command": command}))
        )

    def land(self, request: Request, outcome: Outcome, queue: bool) -> Event:
        """It joins the merge queue in the same step, so that no crash or waiter comes between."""
        changes = {"state": "landed", "outcome": outcome} | (
            {"merge": MergeStatus(state="queued")} if queue else {}
        )
        return self._tell(Landed(*self._move(request, "landed", GATE, changes), outcome))

    def end(
        self,
        request: Request,
        state: Literal["expired", "withdrawn", "stale", "error"],
        reason: str,
        how_to_fix: str | None = None,
        *,
        actor: str = GATE,
        details: Details | None = None,
    ) -> Event:
        changes = {"state": state, "reason": reason} | ({"how_to_fix": how_to_fix} if how_to_fix else {})
        return self._tell(Ended(*self._move(request, state, actor, changes, details)))

    def _move(
        self, seen: Request, name: str, actor: str, changes: Details, details: Details | None = None
    ) -> tuple[Request, str]:
        with self._database.transaction() as transaction:
            return _write(transaction, self._still(seen), name, actor, changes, details)

    def _still(self, seen: Request) -> Request:
        """The request now, which must be in the state in which it was `seen`."""
        current = self._requests.get(seen.id)
        if current.state != seen.state:
            raise Conflict.over(current)
        return current

    def _tell(self, event: Event) -> Event:
        for listener in self.listeners:
            try:
                listener(event)
            except Exception:  # The change stands, and the other listeners must hear of it.
                log.exception("listener_failed", extra={"facts": {"request_id": event.request.id}})
        return event


def _write(
    transaction: sqlite3.Connection,
    current: Request,
    name: str,
    actor: str,
    changes: Details,
    details: Details | None = None,
) -> tuple[Request, str]:
    moved = current.model_copy(update=changes)
    request_writes.replace(transaction, current, moved)
    facts = moved.model_dump(
        mode="json",
        include=set(changes) - {"change"},
        exclude={"outcome": {"output_tail"}, "rehearsal": {"failed_tests"}},
    )
    facts |= {"request_id": moved.id, "tree": moved.change.tree, **(details or {})}
    return moved, write_audit(transaction, name, actor, **facts)
