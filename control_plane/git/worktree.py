"""Reading and writing files of the working tree, never through a link."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from control_plane.errors import GateError
from control_plane.text import quote_path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_UNFINISHED = ".uni-gate-unfinished"


class NotARegularFile(GateError):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"{quote_path(path)} is not a regular file, or lies under a link or a file.",
            "Make it a regular file in real folders: uni-gate never follows a link.",
        )


class FileTooLarge(GateError):
    def __init__(self, path: str, limit: int) -> None:
        super().__init__(f"{quote_path(path)} is larger than {limit:,} bytes.", "Make the file smaller.")


class WorkTree:
    """Paths are relative to the root and have no `..` in them."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, path: str, limit: int | None = None) -> bytes | None:
        """The file's bytes, or None if it is absent."""
        with suppress(FileNotFoundError), self._parent(path, create=False) as (folder, name):
            status = _regular_status(path, folder, name)
            if status and limit is not None and status.st_size > limit:
                raise FileTooLarge(path, limit)
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with os.fdopen(os.open(name, flags, dir_fd=folder), "rb") as file:
                return file.read()
        return None

    def status(self, path: str) -> os.stat_result | None:
        """The file's metadata, or None if it is absent."""
        with suppress(FileNotFoundError), self._parent(path, create=False) as (folder, name):
            return _regular_status(path, folder, name)
        return None

    def write(self, path: str, content: bytes) -> None:
        """Replace the file atomically and durably. The caller holds the evidence lock."""
        with self._parent(path, create=True) as (folder, name):
            before = _regular_status(path, folder, name)
            with suppress(FileNotFoundError):
                os.unlink(_UNFINISHED, dir_fd=folder)
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            try:
                with os.fdopen(os.open(_UNFINISHED, flags, 0o666, dir_fd=folder), "wb") as file:
                    if before:
                        os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode))
                    self._give_to_owner(file.fileno())
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError:
                with suppress(FileNotFoundError):
                    os.unlink(_UNFINISHED, dir_fd=folder)
                raise
            os.replace(_UNFINISHED, name, src_dir_fd=folder, dst_dir_fd=folder)
            os.fsync(folder)

    def _give_to_owner(self, descriptor: int) -> None:
        if os.geteuid() == 0:
            owner = self._root.stat()
            os.fchown(descriptor, owner.st_uid, owner.st_gid)

    @contextmanager
    def _parent(self, path: str, create: bool) -> Iterator[tuple[int, str]]:
        *parents, name = path.split("/")
        folder = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for parent in parents:
                folder, outer = self._enter(folder, parent, create), folder
                os.close(outer)
            yield folder, name
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR, errno.ENAMETOOLONG):
                raise NotARegularFile(path) from error
            raise
        finally:
            os.close(folder)

    def _enter(self, folder: int, name: str, create: bool) -> int:
        try:
            return os.open(name, _FOLDER, dir_fd=folder)
        except FileNotFoundError:
            if not create:
                raise
        os.mkdir(name, dir_fd=folder)
        os.fsync(folder)
        inner = os.open(name, _FOLDER, dir_fd=folder)
        self._give_to_owner(inner)
        return inner


def _regular_status(path: str, folder: int, name: str) -> os.stat_result | None:
    try:
        status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise NotARegularFile(path)
    return status
