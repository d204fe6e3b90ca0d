"""How often one source may ask, in memory that no number of sources can exhaust."""

import time
from collections.abc import Callable

MAX_SOURCES = 200_000


class RateLimit:
    """A burst of requests, refilled by one each `interval` seconds. A refused request costs nothing.

    Each source is one number: the time at which its allowance is whole again. Sources sit in two
    generations, and the older is dropped once all in it are whole, or sooner if the younger is full.
    """

    def __init__(self, burst: int, interval: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._interval = interval
        self._slack = (burst - 1) * interval
        self._clock = clock
        self._young: dict[bytes, float] = {}
        self._old: dict[bytes, float] = {}
        self._next_generation = 0.0

    def __len__(self) -> int:
        return len(self._young) + len(self._old)

    def wait(self, source: bytes) -> float:
        """The seconds until `source` may ask: 0 if it may now."""
        return max(self._whole_at(source) - self._slack - self._clock(), 0)

    def take(self, source: bytes) -> float:
        """Like `wait`, but if the answer is 0 the request is counted."""
        if wait := self.wait(source):
            return wait
        now = self._clock()
        whole_at = max(self._whole_at(source), now) + self._interval
        if now >= self._next_generation or len(self._young) >= MAX_SOURCES:
            self._young, self._old = {}, self._young
            self._next_generation = now + self._slack + self._interval
        self._young[source] = whole_at
        return 0

    def _whole_at(self, source: bytes) -> float:
        return self._young.get(source) or self._old.get(source, 0)
