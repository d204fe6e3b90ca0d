"""The format of the folder that the control plane writes and the public server reads.

    index.json              {"format": 1, "git_commit": HEAD or null}
    index/<3 hex>.json      [[path, sha256, size], ...] for the bundles whose SHA-256 starts so
    status/<name>.json      one `Document` each
    evidence/gates.ndjson   the ledger
    docs/receipts/, production/docs/receipts/    the bundles

The index is split so that adding or finding a bundle costs the same however many there are. It is plain
files, each replaced whole, so a reader holds no lock with which it could stall the writer.
"""

from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

FORMAT = 1
INDEX = "index.json"
SHARDS = "index"
DOCUMENTS = "status"
LEDGER = "evidence/gates.ndjson"
RECEIPTS = "production/docs/receipts"
BUNDLE_FOLDERS = ("docs/receipts", RECEIPTS)

SHARD_DIGITS = 3
MAX_BUNDLE_BYTES = 8 << 20
MAX_STATUS_AGE_SECONDS = 30

DocumentName = Literal["health", "show_state", "scenes", "self_audit", "manifest"]


class Bundle(NamedTuple):
    path: str
    sha256: str
    size: int


class Finding(TypedDict):
    """What was found, why it is incomplete, or both."""

    result: NotRequired[dict[str, Any]]
    reason: NotRequired[str]


class Document(Finding):
    observed_at: float
    """Seconds since the epoch."""


def shard_path(sha256: str) -> str:
    return f"{SHARDS}/{sha256[:SHARD_DIGITS]}.json"


def document_path(name: DocumentName) -> str:
    return f"{DOCUMENTS}/{name}.json"


def is_bundle_path(path: str) -> bool:
    """Whether `path` is on the whitelist: really under a bundle folder, and valid Unicode."""
    return (
        path.startswith(tuple(f"{folder}/" for folder in BUNDLE_FOLDERS))
        and not {"", ".", ".."} & set(path.split("/"))
        and path.encode(errors="ignore").decode() == path
    )
