"""Where the record lives in a repository."""

# The public folder mirrors these two, and its server may import only `schemas`.
from schemas.public_folder import LEDGER as LEDGER
from schemas.public_folder import RECEIPTS as RECEIPTS

EVIDENCE_REF = "refs/uni/evidence"
TAG_PREFIX = "uni-authored"
RECEIPT_PREFIX = "uni_authored_"
DEPLOYED_STATE = "production/docs/DEPLOYED_STATE.md"
GATE_LOG = "docs/gates/PUBLIC_GATE_LOG.md"
GIVEN_REVIEW = f"{EVIDENCE_REF}:review.md"  # The path of a review that was given to the gate, and is no file.


def tag_ref(tag: str) -> str:
    return f"refs/tags/{tag}"


def receipt_path(name: str) -> str:
    return f"{RECEIPTS}/{RECEIPT_PREFIX}{name.replace('/', '_')}.md"


def attestation_path(name: str) -> str:
    return f"{receipt_path(name).removesuffix('.md')}.intoto.json"


def is_record_file(path: str) -> bool:
    return path in (DEPLOYED_STATE, LEDGER, GATE_LOG) or path.startswith(f"{RECEIPTS}/{RECEIPT_PREFIX}")
