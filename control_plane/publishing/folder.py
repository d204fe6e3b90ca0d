"""Writing files into the public folder: atomically, and readable by any user."""

import json
import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from control_plane.errors import GateError
from control_plane.text import quote_path
from schemas.public_folder import (
    BUNDLE_FOLDERS,
    DOCUMENTS,
    FORMAT,
    INDEX,
    LEDGER,
    SHARDS,
    DocumentName,
    Finding,
    document_path,
)

_UNFINISHED = ".unfinished"
_FIXED_FOLDERS = (SHARDS, DOCUMENTS, str(Path(LEDGER).parent), *BUNDLE_FOLDERS)
_TOP_NAMES = {INDEX, *(folder.split("/")[0] for folder in _FIXED_FOLDERS)}


def start_folder(root: Path) -> None:
    """Make `root` a valid public root. A folder that holds anything else is refused."""
    try:
        names = {path.name for path in root.iterdir()} if root.exists() else set()
        names -= {"lost+found", _UNFINISHED}
        # Publishing deletes what it does not know, so it must never start in someone else's folder.
        if names - _TOP_NAMES or (names and INDEX not in names):
            raise GateError(
                f"{root} is not a public folder: it holds {quote_path(min(names - _TOP_NAMES or names))}.",
                "Empty it, or set `server.public_root` to a folder of its own.",
            )
        PublicFolder(root).lay_out()
    except OSError as error:
        raise GateError(
            f"The public folder {root} cannot be written: {error.strerror}.",
            "Let this user write there, or set `server.public_root` to another folder.",
        ) from error


class PublicFolder:
    """One writer at a time. Nothing is synced to disk, since a restart checks every file."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def lay_out(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        if self.root.stat().st_mode & 0o055 != 0o055:
            self.root.chmod(0o755)
        if not (self.root / INDEX).is_file():
            self.write_head(None)
        for name in _FIXED_FOLDERS:
            self._make_folder(name)

    def is_laid_out(self) -> bool:
        return all((self.root / name).exists() for name in (INDEX, *_FIXED_FOLDERS))

    def write_head(self, head: str | None) -> None:
        self.write(INDEX, json.dumps({"format": FORMAT, "git_commit": head}).encode())

    def write_document(self, name: DocumentName, finding: Finding, observed_at: float) -> None:
        self.write(document_path(name), json.dumps({**finding, "observed_at": observed_at}).encode())

    def write(self, path: str, content: bytes) -> None:
        if self._holds(path, content):
            return
        target, unfinished = self.root / path, self.root / _UNFINISHED
        with unfinished.open("wb") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(content)
        try:
            unfinished.replace(target)
        except FileNotFoundError:
            self._make_folder(str(Path(path).parent))
            unfinished.replace(target)

    def remove(self, path: str) -> None:
        """Delete a file, and the folders that only it needed."""
        (self.root / path).unlink(missing_ok=True)
        for parent in Path(path).parents:
            if str(parent) in _FIXED_FOLDERS or any((self.root / parent).iterdir()):
                return
            (self.root / parent).rmdir()

    def sweep(self, folder: str, keep: Container[str]) -> None:
        """Delete all that lies under `folder` but the paths in `keep`."""
        with os.scandir(self.root / folder) as scan:
            entries = list(scan)
        for entry in entries:
            path = f"{folder}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                self.sweep(path, keep)
                with suppress(OSError):  # It still holds something.
                    (self.root / path).rmdir()
            elif path not in keep:
                (self.root / path).unlink()

    def _holds(self, path: str, content: bytes) -> bool:
        # A restart asks this of every bundle, and pathlib would take most of the time.
        with suppress(OSError):
            descriptor = os.open(f"{self.root}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                same_size = os.fstat(descriptor).st_size == len(content)
                return same_size and os.read(descriptor, len(content) + 1) == content
            finally:
                os.close(descriptor)
        return False

    def _make_folder(self, path: str) -> None:
        folder = self.root
        for name in path.split("/"):
            folder /= name
            if folder.is_symlink():
                folder.unlink()
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
