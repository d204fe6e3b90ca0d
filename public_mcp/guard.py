"""Deciding whether a request is served. It goes by the body, since headers can lie."""

from collections.abc import Collection
from typing import Any, NamedTuple

from public_mcp import http_errors
from public_mcp.folder import PublicFolder
from public_mcp.http_errors import HttpError
from public_mcp.rate_limit import RateLimit


class Limits(NamedTuple):
    window: float = 5
    """Seconds between one source's tool calls."""
    burst: int = 20
    """The looser allowance, for all other requests."""
    refill: float = 2
    """What the looser allowance regains each second."""


class Guard:
    """Each method gives the refusal, or None if the request is served (and has been counted)."""

    def __init__(self, folder: PublicFolder, tool_names: Collection[str], limits: Limits) -> None:
        self._folder = folder
        self._tool_names = tool_names
        self._calls = RateLimit(1, limits.window)
        self._others = RateLimit(limits.burst, 1 / limits.refill)
        self._hashings = RateLimit(limits.burst, 1 / limits.refill)

    def message(self, source: bytes, message: Any) -> HttpError | None:
        if not (isinstance(message, dict) and isinstance(message.get("method"), str)):
            return self.other(source) or http_errors.NOT_ONE_MESSAGE
        if message["method"] != "tools/call":
            return self.other(source)
        name = _field(message.get("params"), "name")
        if not (isinstance(name, str) and name in self._tool_names):
            return self.other(source) or http_errors.UNKNOWN_TOOL
        if name == "read_evidence_bundle":
            sha256 = _field(message["params"].get("arguments"), "bundle_sha")
            if not self._is_published(source, sha256):
                return self.other(source) or http_errors.FORBIDDEN_BUNDLE
        return self.call(source)

    def call(self, source: bytes) -> HttpError | None:
        wait = self._calls.take(source)
        return http_errors.too_soon(wait) if wait else None

    def other(self, source: bytes) -> HttpError | None:
        wait = self._others.take(source)
        return http_errors.too_soon(wait) if wait else None

    def _is_published(self, source: bytes, sha256: object) -> bool:
        # 403 comes before 429, but a source that is refused either way may not have us hash without end.
        if self._calls.wait(source) and self._hashings.take(source):
            return bool(self._folder.listed(sha256))
        return self._folder.read_bundle(sha256) is not None


def _field(container: object, key: str) -> object:
    return container.get(key) if isinstance(container, dict) else None
