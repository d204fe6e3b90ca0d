"""The two shapes of a tool's reply: flat for the operator's server, nested for the public one."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

VERSION = "0.2.0"
OPERATOR_SERVER = "uni-production-mcp"
PUBLIC_SERVER = "uni-public-mcp"


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def flat_reply(
    tool: str,
    *,
    ok: bool,
    data: Mapping[str, Any],
    evidence_class: str,
    git_commit: str | None,
    help: str,
    docs: str,
    audit_id: str | None = None,
    how_to_fix: str | None = None,
) -> dict[str, Any]:
    optional = {"audit_id": audit_id, "how_to_fix": how_to_fix}
    return {
        "ok": ok,
        "tool": tool,
        "data": dict(data),
        "evidence_class": evidence_class,
        "provenance": {
            "server": OPERATOR_SERVER,
            "version": VERSION,
            "git_commit": git_commit,
            "timestamp": timestamp(),
        },
        "help": help,
        "docs": docs,
    } | {key: value for key, value in optional.items() if value is not None}


def nested_reply(
    result: Mapping[str, Any],
    *,
    evidence_class: str,
    git_commit: str | None,
    help: Mapping[str, Any] | None = None,
    refused: bool = False,
) -> dict[str, Any]:
    """A reply that meets `envelope.schema.json`. A refusal's `result` holds its `reason`."""
    envelope = {
        "server": PUBLIC_SERVER,
        "instrument_version": VERSION,
        "timestamp": timestamp(),
        "evidence_class": evidence_class,
        "git_commit": git_commit,
        "docs": "docs/public-server.md",
    }
    return {
        "schema_version": 1,
        "envelope": envelope | ({"help": dict(help)} if help else {}),
        "result": dict(result),
    } | ({"refused": True} if refused else {})
