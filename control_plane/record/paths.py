"""Where the record lives in a repository."""

EVIDENCE_REF = "refs/uni/evidence"
RECEIPTS = "production/docs/receipts"
DEPLOYED_STATE = "production/docs/DEPLOYED_STATE.md"
LEDGER = "evidence/gates.ndjson"
GATE_LOG = "docs/gates/PUBLIC_GATE_LOG.md"


def tag_ref(tag: str) -> str:
    return f"refs/tags/{tag}"


def receipt_path(tag: str) -> str:
    return f"{RECEIPTS}/uni_authored_{tag.replace('/', '_')}.md"


def attestation_path_beside(receipt: str) -> str:
    return f"{receipt.removesuffix('.md')}.intoto.json"
