"""A proposal as an agent sent it, and the identity that makes a repeat the same request."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from control_plane.diffs.reader import Diff
from control_plane.text import canonical_json, sha256


@dataclass(frozen=True)
class Proposal:
    proposer: str
    diff: Diff
    spec_path: str
    launcher_path: str
    review_path: str
    bundle: dict[str, Any]

    @property
    def request_id(self) -> str:
        return self._identity(self.bundle)

    @property
    def retry_key(self) -> str:
        """The same for every retry, whatever its timestamp."""
        return self._identity({key: value for key, value in self.bundle.items() if key != "timestamp"})

    def _identity(self, bundle: dict[str, Any]) -> str:
        parts = [self.proposer, self.diff.sha256, self.spec_path, self.launcher_path, self.review_path]
        return sha256(canonical_json([*parts, canonical_json(bundle)]).encode())[:32]


def tidy_path(path: str) -> str:
    """`./a//b` is `a/b`. Nothing is resolved."""
    return str(PurePosixPath(path))
