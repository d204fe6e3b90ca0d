"""Each request's proof, as far as it has come. It can be worked out again, so nothing here is synced."""

import zlib

from control_plane.state.database import Database
from control_plane.state.usage import charge


class ProofTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, request_id: str, gist: str, content: bytes, payer: str | None) -> None:
        packed = zlib.compress(content, 1)
        with self._database.transaction(sync=False) as transaction:
            transaction.execute("REPLACE INTO proofs VALUES (?, ?, ?)", (request_id, gist, packed))
            if payer:
                charge(transaction, payer, len(packed))

    def gist(self, request_id: str) -> str | None:
        rows = self._database.rows("SELECT gist FROM proofs WHERE request_id = ?", request_id)
        return rows[0][0] if rows else None

    def content(self, request_id: str) -> bytes | None:
        rows = self._database.rows("SELECT content FROM proofs WHERE request_id = ?", request_id)
        return zlib.decompress(rows[0][0]) if rows else None
