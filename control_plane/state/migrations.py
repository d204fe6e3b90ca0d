"""The database's versions. Entry N takes it from version N to N + 1, and a released entry never changes."""

MIGRATIONS = [
    """
    CREATE TABLE audit (id INTEGER PRIMARY KEY AUTOINCREMENT, entry TEXT NOT NULL, hash TEXT NOT NULL);
    CREATE TABLE tokens (
        digest TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
        created_at TEXT NOT NULL, revoked_at TEXT
    );
    CREATE UNIQUE INDEX live_tokens ON tokens (name) WHERE revoked_at IS NULL;
    CREATE TABLE requests (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, retry_key TEXT NOT NULL, state TEXT NOT NULL,
        proposer TEXT NOT NULL, tag TEXT NOT NULL, review_sha256 TEXT NOT NULL, verdict TEXT,
        facts TEXT NOT NULL
    );
    CREATE INDEX requests_by_state ON requests (state);
    CREATE INDEX requests_by_retry ON requests (retry_key);
    CREATE INDEX landed_reviews ON requests (review_sha256) WHERE state = 'landed';
    CREATE UNIQUE INDEX reserved_tags ON requests (tag) WHERE state IN ('pending', 'landing', 'landed');
    CREATE TABLE payloads (
        request_id TEXT PRIMARY KEY, diff BLOB NOT NULL, paths BLOB NOT NULL, pack BLOB NOT NULL,
        review BLOB NOT NULL, contents TEXT NOT NULL
    );
    CREATE TABLE journal (
        number INTEGER PRIMARY KEY AUTOINCREMENT, request_id TEXT NOT NULL UNIQUE, finished INTEGER NOT NULL,
        evidence_commit TEXT NOT NULL, receipt_path TEXT NOT NULL, receipt BLOB NOT NULL,
        attestation BLOB NOT NULL, outcome TEXT NOT NULL, pack BLOB NOT NULL
    );
    CREATE INDEX unfinished_landings ON journal (number) WHERE NOT finished;
    """,
    """
    CREATE TABLE entries (
        number INTEGER PRIMARY KEY AUTOINCREMENT, position INTEGER NOT NULL, name TEXT NOT NULL,
        evidence_commit TEXT NOT NULL UNIQUE, standing TEXT NOT NULL, request_id TEXT, verdict TEXT,
        moves_gate INTEGER NOT NULL, attestation BLOB NOT NULL, receipt BLOB NOT NULL, objects BLOB NOT NULL
    );
    INSERT INTO entries
        SELECT number, number, json_extract(signed, '$.predicate.uniLanding.tag'), evidence_commit,
            iif(finished, 'recorded', 'sealed'), request_id, json_extract(outcome, '$.verdict'),
            json_type(signed, '$.predicate.uniLanding.gate_row') = 'object', attestation, receipt, pack
        FROM (
            SELECT *, from_base64(json_extract(CAST(attestation AS TEXT), '$.payload')) AS signed FROM journal
        );
    DROP TABLE journal;
    CREATE INDEX entries_in_order ON entries (position);
    CREATE INDEX entries_by_request ON entries (request_id);
    CREATE INDEX sealed_entries ON entries (position) WHERE standing = 'sealed';
    CREATE INDEX gate_moves ON entries (position) WHERE moves_gate;
    CREATE TABLE recoveries (at TEXT NOT NULL);
    CREATE TABLE usage (
        name TEXT NOT NULL, day TEXT NOT NULL, bytes INTEGER NOT NULL, PRIMARY KEY (name, day)
    );
    CREATE TABLE trees (request_id TEXT PRIMARY KEY, pack BLOB NOT NULL);
    INSERT INTO trees SELECT request_id, pack FROM payloads
        WHERE request_id IN (SELECT id FROM requests WHERE state IN ('pending', 'landing'));
    ALTER TABLE payloads DROP COLUMN pack;
    ALTER TABLE payloads ADD COLUMN message TEXT;
    ALTER TABLE tokens ADD COLUMN email TEXT;
    CREATE INDEX queued_merges ON requests (json_extract(facts, '$.decision.at'))
        WHERE json_extract(facts, '$.merge.state') = 'queued';
    CREATE INDEX requests_by_topic ON requests (proposer, json_extract(facts, '$.topic'));
    CREATE INDEX denied_diffs ON requests (json_extract(facts, '$.change.diff_sha')) WHERE state = 'denied';
    CREATE INDEX denied_trees ON requests (json_extract(facts, '$.change.tree')) WHERE state = 'denied';
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, tree TEXT NOT NULL,
        command TEXT NOT NULL, started_at TEXT NOT NULL, gave_report INTEGER NOT NULL, facts TEXT NOT NULL
    );
    CREATE INDEX runs_by_key ON runs (key);
    CREATE INDEX runs_by_tree ON runs (tree);
    CREATE INDEX runs_by_age ON runs (started_at);
    CREATE INDEX runs_with_reports ON runs (command) WHERE gave_report;
    CREATE TABLE proofs (request_id TEXT PRIMARY KEY, gist TEXT NOT NULL, content BLOB NOT NULL);
    CREATE TABLE run_parts (
        run INTEGER NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (run, name)
    )
    """,
]
