"""Finding past requests."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple

from pydantic import BaseModel

from control_plane.state.database import Database
from control_plane.state.request import State, Verdict
from control_plane.text import encode

MergeState = Literal["unmerged", "conflict", "queued", "failed", "merged"]
_NAMES = (
    "id || ' ' || tag || ' ' || proposer || ' ' || "
    "json_extract(facts, '$.change.spec.path', '$.change.title')"
)
_PATHS = "(SELECT x'00' || paths || x'00' FROM payloads WHERE request_id = id)"
_DAY = "substr(json_extract(facts, '$.created_at'), 1, 10)"


class Filters(BaseModel):
    state: State | None = None
    verdict: Verdict | None = None
    merge: MergeState | None = None  # Only the branch can tell, so `matching` leaves this one to its caller.
    search: str = ""
    proposer: str = ""
    file: str = ""
    since: date | None = None
    until: date | None = None


class Match(NamedTuple):
    number: int
    id: str
    state: State
    tag: str
    branch: str | None = None
    merge: str | None = None  # As it is stored.


def matching(database: Database, filters: Filters, with_merges: bool = False) -> list[Match]:
    """The newest first. `branch` and `merge` are given only if asked for, since each row must be parsed."""
    more = ", json_extract(facts, '$.change.branch'), json_extract(facts, '$.merge.state')" * with_merges
    conditions = list(_conditions(filters))
    where = " AND ".join(condition for condition, _ in conditions) or "1"
    query = f"SELECT number, id, state, tag{more} FROM requests WHERE {where} ORDER BY number DESC"
    return [Match(*row) for row in database.rows(query, *(each for _, some in conditions for each in some))]


def proposers(database: Database) -> list[str]:
    return [name for (name,) in database.rows("SELECT DISTINCT proposer FROM requests ORDER BY 1")]


def _conditions(filters: Filters) -> Iterator[tuple[str, Sequence[object]]]:
    for column in ("state", "verdict", "proposer"):
        if value := getattr(filters, column):
            yield f"{column} = ?", [value]
    for sign, day in ((">=", filters.since), ("<=", filters.until)):
        if day:
            yield f"{_DAY} {sign} ?", [day.isoformat()]
    if filters.search:
        found_in = "instr(CAST(lower({}) AS BLOB), CAST(lower(?) AS BLOB))"
        yield f"({found_in.format(_NAMES)} OR {found_in.format(_PATHS)})", [filters.search] * 2
    if name := filters.file.removeprefix("./").strip("/"):
        # Whole parts of a path: a file, a folder, or the name of either.
        spellings = [encode(f"{before}{name}{after}") for before in "\0/" for after in "\0/"]
        yield f"({' OR '.join([f'instr(CAST({_PATHS} AS BLOB), ?)'] * len(spellings))})", spellings
