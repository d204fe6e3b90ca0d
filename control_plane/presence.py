"""Telling a path that is missing from one that cannot be looked at."""

from pathlib import Path


def is_there(path: Path) -> bool:
    """Raises where `Path.exists` would say no without knowing, as behind a folder that is closed to us."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True
