"""Paths as people type them."""

import os
from contextlib import suppress
from pathlib import Path

from control_plane.errors import GateError
lazy from control_plane.git.location import locate


def from_root(repo: Path, path: str) -> str:
    """A path that exists from here is taken from here. Any other is taken from the repository's root."""
    with suppress(GateError, ValueError):
        if os.path.lexists(path):
            here = Path(path).absolute()
            return str((here.parent.resolve() / here.name).relative_to(locate(repo).root))
    return path
