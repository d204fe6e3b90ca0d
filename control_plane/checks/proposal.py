"""A proposal as an agent sent it, by any way in, and the identity that makes a repeat the same request."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from control_plane.config.branch import BranchConfig
from control_plane.diffs.reader import Diff
from control_plane.text import canonical_json, sha256


@dataclass(frozen=True)
class Papers:
    """What the five-argument call brings, and the gate otherwise makes or awaits."""

    review_path: str
    bundle: dict[str, Any]


@dataclass(frozen=True)
class Proposal:
    proposer: str
    diff: Diff
    spec_path: str
    launcher_path: str
    papers: Papers | None
    title: str | None = None
    description: str = ""
    supersedes: str | None = None
    branch: str | None = None  # None for the gate's own.
    base: str | None = None  # None for the branch's tip.
    topic: str | None = None  # Of a push.
    tree: str | None = None  # What a push's diff must give.

    @property
    def request_id(self) -> str:
        return self._identity(self.papers.bundle if self.papers else {})

    @property
    def retry_key(self) -> str:
        """The same for every retry, whatever its timestamp."""
        bundle = self.papers.bundle if self.papers else {}
        return self._identity({key: value for key, value in bundle.items() if key != "timestamp"})

    def _identity(self, bundle: dict[str, Any]) -> str:
        review_path = self.papers and self.papers.review_path
        parts = [
            self.proposer,
            self.diff.sha256,
            self.spec_path,
            self.launcher_path,
            review_path,
            canonical_json(bundle),
        ]
        more = [self.title, self.description, self.supersedes, self.branch, self.base, self.topic]
        return sha256(canonical_json([*parts, *(more if any(more) else [])]).encode())[:32]


def tidy_path(path: str) -> str:
    """`./a//b` is `a/b`. Nothing is resolved."""
    return str(PurePosixPath(path))


def default_papers(config: BranchConfig, spec_path: str | None, launcher_path: str | None) -> tuple[str, str]:
    """The spec and the launcher of a submitted change."""
    launcher = launcher_path or config.launcher
    assert launcher
    return tidy_path(spec_path or config.spec or launcher), tidy_path(launcher)
