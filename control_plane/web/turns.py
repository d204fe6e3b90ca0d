"""A bound on one token's calls, so that no agent can use up the connections that the others need."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from control_plane.errors import GateError
from control_plane.state.tokens import Caller


class TooManyCalls(GateError):
    pass


class CallsUnderWay:
    """For the event loop's thread alone."""

    def __init__(self, most: int) -> None:
        self._most, self._counts = most, Counter[str]()

    @contextmanager
    def one_more(self, caller: Caller) -> Iterator[None]:
        if self._counts[caller.digest] >= self._most:
            raise TooManyCalls(
                f"This token has {self._most} calls under way.", "Wait for one of them to end."
            )
        self._counts[caller.digest] += 1
        try:
            yield
        finally:
            self._counts[caller.digest] -= 1
