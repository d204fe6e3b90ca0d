"""Reading requests."""

from control_plane.errors import GateError
from control_plane.state.database import Database
from control_plane.state.request import Contents, Payload, Request, State
from control_plane.text import decode, one_line

_SHORTEST_PREFIX = 4


class UnknownRequest(GateError):
    pass


class Conflict(GateError):
    """The request is not in the state that the caller took it to be in."""

    @classmethod
    def over(cls, request: Request) -> Conflict:
        return cls(f"The request is already {request.state}.", "The first decision is final.")


class Requests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _where(self, condition: str, *values: object) -> list[Request]:
        rows = self._database.rows(f"SELECT facts FROM requests WHERE {condition}", *values)
        return [Request.model_validate_json(facts) for (facts,) in rows]

    def get(self, prefix: str) -> Request:
        """The request with this id or this tag, or the only one whose id starts so."""
        if "/" in prefix and (holder := self.holding(prefix.strip().removeprefix("refs/tags/"))):
            return holder
        prefix = one_line(prefix.strip().lower()[:64])
        found = self._where("id >= ? AND id < ? LIMIT 2", prefix, f"{prefix}g")
        if len(prefix) < _SHORTEST_PREFIX:
            raise UnknownRequest(f"'{prefix}' is too short for an id.", "Give four characters or more.")
        if len(found) > 1:
            raise UnknownRequest(f"'{prefix}' could mean several requests.", "Give more of the id.")
        if not found:
            raise UnknownRequest(
                f"No request has the id '{prefix}'.", "Use the request_id or the tag that the gate gave."
            )
        return found[0]

    def repeated(self, request_id: str, retry_key: str) -> Request | None:
        found = self._where("id = ?", request_id) or self._where(
            "retry_key = ? AND +state IN ('pending', 'landing')", retry_key
        )
        return next(iter(found), None)

    def latest_with(self, retry_key: str) -> Request | None:
        return next(iter(self._where("retry_key = ? ORDER BY number DESC LIMIT 1", retry_key)), None)

    def latest_on_topic(self, proposer: str, branch: str | None, topic: str) -> Request | None:
        condition = (
            "proposer = ? AND json_extract(facts, '$.topic') = ? AND json_extract(facts, "
            "'$.change.branch') = ?"
        )
        return next(
            iter(self._where(f"{condition} ORDER BY number DESC LIMIT 1", proposer, topic, branch)), None
        )

    def denials_before(self, request: Request, limit: int) -> list[Request]:
        """Of the same diff, or of another that gives the same tree."""
        found = {
            each.id: each
            for field, value in (("diff_sha", request.change.diff_sha), ("tree", request.change.tree))
            for each in self._where(
                "state = 'denied' AND json_extract(facts, "
                f"'$.change.{field}') = ? ORDER BY number DESC LIMIT ?",
                value,
                limit,
            )
        }
        return [each for each in found.values() if each.created_at < request.created_at]

    def queued(self) -> list[Request]:
        """Those that wait to be merged, in the order of their approval."""
        return self._where(
            "json_extract(facts, '$.merge.state') = 'queued' ORDER BY json_extract(facts, '$.decision.at')"
        )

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

    def number_of(self, prefix: str) -> int:
        return int(self._database.rows("SELECT number FROM requests WHERE id = ?", self.get(prefix).id)[0][0])

    def pending_count(self, proposer: str) -> int:
        query = "SELECT count(*) FROM requests WHERE state = 'pending' AND +proposer = ?"
        return int(self._database.rows(query, proposer)[0][0])

    def paths(self, request_id: str) -> tuple[str, ...]:
        return _paths(
            self._database.rows("SELECT paths FROM payloads WHERE request_id = ?", request_id)[0][0]
        )

    def payload(self, request_id: str) -> Payload:
        query = (
            "SELECT diff, paths, pack, review, contents, "
            "message FROM payloads LEFT JOIN trees USING (request_id) "
            "WHERE request_id = ?"
        )
        diff, paths, pack, review, contents, message = self._database.rows(query, request_id)[0]
        return Payload(diff, _paths(paths), pack, review, Contents.model_validate_json(contents), message)


def _paths(stored: bytes) -> tuple[str, ...]:
    return tuple(decode(stored).split("\0"))
