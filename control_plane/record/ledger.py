"""The gate ledger. People edit it too: a bad line is reported and kept, and blocks nothing."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from control_plane.record.format1 import Verdict
from control_plane.record.paths import LEDGER, receipt_path
from control_plane.record.shared_file import line_ending, require_utf8

MAX_BYTES = 64 << 20
Row = Mapping[str, Any]


class Line(NamedTuple):
    number: int
    row: Row | None  # None for a line that is no row.


def read_lines(ledger: bytes | None) -> Iterator[Line]:
    require_utf8(LEDGER, ledger or b"")
    for number, line in enumerate((ledger or b"").splitlines(), start=1):
        if text := line.decode("utf-8-sig", "replace").strip():
            yield Line(number, _row(text))


def _row(text: str) -> Row | None:
    try:
        row = json.loads(text)
    except ValueError, RecursionError:
        return None
    usable = isinstance(row, dict) and all(isinstance(row.get(key), str) for key in ("name", "verdict"))
    return row if usable else None


def gate_key(name: str) -> str:
    """Names that look the same are one gate, whichever Unicode form an editor saved."""
    return unicodedata.normalize("NFC", name.strip())


def last_verdict(ledger: bytes | None, gate: str) -> str | None:
    rows = [
        line.row for line in read_lines(ledger) if line.row and gate_key(line.row["name"]) == gate_key(gate)
    ]
    return rows[-1]["verdict"].strip().upper() if rows else None


def row_for(
    ledger: bytes | None, gate: Mapping[str, str], spec_path: str, tag: str, verdict: Verdict, when: datetime
) -> Row | None:
    """The row that a launcher's verdict earns, if it moves the spec's gate."""
    if last_verdict(ledger, gate["name"]) == verdict:
        return None
    return {
        "schema_version": 1,
        **gate,
        "verdict": verdict,
        "receipt_path": receipt_path(tag),
        "pre_registration_path": spec_path,
        "evidence_class": "A",
        "last_updated": f"{when:%Y-%m-%d}",
    }


def with_rows(ledger: bytes | None, rows: Sequence[Row]) -> bytes:
    """The ledger with each of `rows` that it lacks. The last row counts, so none goes after a later one."""
    lines = (ledger or b"").splitlines(keepends=True)
    eol = line_ending(ledger or b"")
    present = {str(line.row.get("receipt_path")): line.number - 1 for line in read_lines(ledger) if line.row}
    position = len(lines)
    for row in reversed(rows):
        if row["receipt_path"] in present:
            position = min(position, present[row["receipt_path"]])
            continue
        if position and not re.search(rb"[\r\n]\Z", lines[position - 1]):
            lines[position - 1] += eol
        lines.insert(position, json.dumps(dict(sorted(row.items())), separators=(",", ":")).encode() + eol)
    return b"".join(lines)
