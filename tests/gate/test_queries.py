"""What a change costs the database does not grow with the gate's history."""

import json
import sqlite3
from contextlib import closing

from tests.support import altered_server
from tests.support.gate import new_file

# These grow with the history, and so must be searched by something that few rows share.
LONG_TABLES = ("requests", "entries", "runs", "payloads", "audit")
WIDE_INDEXES = ("requests_by_topic (proposer=?)",)
# These walks stop at their first row, or go through an index that holds only what is under way.
SHORT_WALKS = ("entries_in_order", "sealed_entries", "queued_merges", "gate_moves")


def test_no_query_between_a_push_and_its_merge_walks_a_long_table(open_flow, tmp_path):
    gate, noted = open_flow(), tmp_path / "queries"
    gate.merge(new_file("first"))
    gate.stop()
    clone = gate.start(altered_server.noting_queries(noted)).clone()
    clone.commit({"second": "2\n"})
    noted.write_text("")
    assert gate.approve(clone.push())["merge"]["state"] == "merged"
    gate.stop()
    queries = dict(map(json.loads, noted.read_text().splitlines()))
    assert len(queries) > 20
    with closing(sqlite3.connect(gate.state / "state.sqlite3")) as database:
        plans = [
            (step, query)
            for query, count in queries.items()
            for *_, step in database.execute(f"EXPLAIN QUERY PLAN {query}", [""] * count)
        ]
    scans = tuple(f"SCAN {table}" for table in LONG_TABLES)
    assert [
        (step, query)
        for step, query in plans
        if step.endswith(WIDE_INDEXES) or (step.startswith(scans) and not step.endswith(SHORT_WALKS))
    ] == []
