"""Reading the public folder, which is all that this server can see."""

import hashlib
import os
import re
import stat
import time
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from pydantic_core import from_json

from schemas.public_folder import (
    FORMAT,
    INDEX,
    MAX_BUNDLE_BYTES,
    MAX_STATUS_AGE_SECONDS,
    SHARD_DIGITS,
    Bundle,
    DocumentName,
    Finding,
    document_path,
    is_bundle_path,
    shard_path,
)

_SHA256 = re.compile("[0-9a-fA-F]{64}")
MOST_BUNDLES = 500


class PublicFolder:
    def __init__(self, root: Path) -> None:
        self._root = str(root)

    def problem(self) -> str | None:
        """Why this is no public folder, or None if it is one."""
        index = self._json(INDEX)
        if not (isinstance(index, dict) and "format" in index):
            return f"has no readable {INDEX} of uni-gate's"
        if index["format"] != FORMAT:
            return f"has format {index['format']!r}, and this server reads format {FORMAT}"
        return None

    def git_commit(self) -> str | None:
        index = self._json(INDEX)
        return index.get("git_commit") if isinstance(index, dict) else None

    def finding(self, name: DocumentName, expires: bool = True) -> Finding:
        document = self._json(document_path(name))
        if not (isinstance(document, dict) and isinstance(document.get("observed_at"), int | float)):
            return {"reason": "The control plane has not published this yet."}
        age = time.time() - document.pop("observed_at")
        if expires and abs(age) > MAX_STATUS_AGE_SECONDS:
            return {"reason": f"The control plane is not reachable: it last reported {age:.0f} s ago."}
        return cast(Finding, document)

    def listed(self, sha256: object) -> list[Bundle]:
        """The whitelisted files that had this hash when they were published."""
        if not (isinstance(sha256, str) and _SHA256.fullmatch(sha256)):
            return []
        return self._shard(sha256.lower())

    def read_bundle(self, sha256: object) -> tuple[Bundle, bytes] | None:
        """A whitelisted file that has this hash now."""
        for bundle in self.listed(sha256):
            content = self._read(bundle.path, MAX_BUNDLE_BYTES)
            if content is not None and hashlib.sha256(content).hexdigest() == bundle.sha256:
                return bundle, content
        return None

    def page(self, cursor: str, limit: int = MOST_BUNDLES) -> tuple[list[Bundle], str | None]:
        """Up to `limit` bundles whose hashes are `cursor` or above, and the cursor of the rest."""
        bundles: list[Bundle] = []
        for number in range(int(cursor[:SHARD_DIGITS], 16), 16**SHARD_DIGITS):
            for bundle in sorted(self._shard(f"{number:0{SHARD_DIGITS}x}"), key=lambda each: each.sha256):
                # A cursor cannot point between two copies of one file.
                if len(bundles) >= limit and bundle.sha256 != bundles[-1].sha256:
                    return sorted(bundles), bundle.sha256
                if bundle.sha256 >= cursor:
                    bundles.append(bundle)
        return sorted(bundles), None

    def open(self, path: str) -> BufferedReader | None:
        """A regular file. The publisher replaces files whole, so an open one never changes."""
        descriptor = self._descriptor(path)
        return None if descriptor is None else os.fdopen(descriptor[0], "rb")

    def _shard(self, prefix: str) -> list[Bundle]:
        rows = self._json(shard_path(prefix)) or []
        return [Bundle(*row) for row in rows if row[1].startswith(prefix) and is_bundle_path(row[0])]

    def _json(self, path: str) -> Any:
        try:
            return from_json(self._read(path) or b"", cache_strings="keys")
        except ValueError:
            return None

    def _read(self, path: str, limit: int | None = None) -> bytes | None:
        if (opened := self._descriptor(path)) is None:
            return None
        descriptor, size = opened
        try:
            return None if limit and size > limit else os.read(descriptor, size)
        finally:
            os.close(descriptor)

    def _descriptor(self, path: str) -> tuple[int, int] | None:
        try:
            descriptor = os.open(f"{self._root}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return None
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            return descriptor, status.st_size
        os.close(descriptor)
        return None
