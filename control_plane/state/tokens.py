"""Named bearer tokens. Only their hashes are kept."""

import re
import secrets
from datetime import datetime
from typing import Literal, NamedTuple

from control_plane.clock import now
from control_plane.errors import GateError
from control_plane.state.audit import write_audit
from control_plane.state.database import Database
from control_plane.text import encode, one_line, sha256

Role = Literal["agent", "operator", "reviewer", "metrics"]
LOCAL_USER = "(local)"  # Whoever can open the state folder. No token can have this name.


class Caller(NamedTuple):
    name: str
    role: Role
    digest: str


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, role: Role, email: str | None = None) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}", name):
            raise GateError(
                f"'{one_line(name)}' cannot be a token's name.",
                "Use up to 64 letters, digits and `._@-`. Names appear in public receipts.",
            )
        if email is not None and not re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~\[\]-]{1,100}@[\w.-]{1,150}", email):
            raise GateError(
                f"'{one_line(email)}' is not an email address.", "Give one such as name@example.org."
            )
        token = f"uni_{role}_{secrets.token_urlsafe(32)}"
        with self._database.transaction() as transaction:
            if self._database.rows("SELECT 1 FROM tokens WHERE name = ? AND revoked_at IS NULL", name):
                raise GateError(f"A token named {name} exists.", "Choose another name, or revoke it first.")
            transaction.execute(
                "INSERT INTO tokens VALUES (?, ?, ?, ?, NULL, ?)",
                (sha256(encode(token)), name, role, _timestamp(), email),
            )
            write_audit(transaction, "token_added", LOCAL_USER, name=name, role=role)
        return token

    def revoke(self, name: str) -> None:
        with self._database.transaction() as transaction:
            query = "UPDATE tokens SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL"
            if not transaction.execute(query, (_timestamp(), name)).rowcount:
                raise GateError(f"No live token is named '{one_line(name)}'.", "See `uni-gate token list`.")
            write_audit(transaction, "token_revoked", LOCAL_USER, name=name)

    def listed(self) -> list[dict[str, str | None]]:
        columns = ("name", "role", "created_at", "revoked_at", "email")
        rows = self._database.rows(f"SELECT {', '.join(columns)} FROM tokens ORDER BY rowid")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def email_of(self, name: str) -> str | None:
        rows = self._database.rows(
            "SELECT email FROM tokens WHERE name = ? ORDER BY rowid DESC LIMIT 1", name
        )
        return next((email for (email,) in rows), None)

    def was_revoked_since(self, name: str, moment: datetime) -> bool:
        """Whether the token that had this name then has been revoked. The name may have been given again."""
        query = "SELECT 1 FROM tokens WHERE name = ?1 AND created_at <= ?2 AND revoked_at >= ?2"
        return bool(self._database.rows(query, name, moment.isoformat(timespec="seconds")))

    def holder_of(self, token: str) -> Caller | None:
        return self.holder_by_digest(sha256(encode(token)))

    def holder_by_digest(self, digest: str) -> Caller | None:
        query = "SELECT name, role, digest FROM tokens WHERE digest = ? AND revoked_at IS NULL"
        return next((Caller(*row) for row in self._database.rows(query, digest)), None)


def _timestamp() -> str:
    return now().isoformat(timespec="seconds")
