"""An evidence bundle, filled in."""

from datetime import UTC, datetime
from typing import Any


def make_bundle(head: str | None, spec_path: str, launcher_path: str, review_path: str) -> dict[str, Any]:
    return {
        "schema_version": 1,
        "git_head_sha": head,
        "timestamp": datetime.now(UTC).isoformat(),
        **path_fields(spec_path, launcher_path, review_path),
    }


def path_fields(spec_path: str, launcher_path: str, review_path: str) -> dict[str, str]:
    return {
        "typed_spec_path": spec_path,
        "paired_red_launcher_path": launcher_path,
        "lab_team_review_receipt_path": review_path,
    }
