"""Waking whoever waits on a request. A waiter holds an event, never a thread."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from control_plane.gate.events import Event


class Watchers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events: dict[str, dict[asyncio.Event, asyncio.AbstractEventLoop]] = {}
        self.closed = False

    @contextmanager
    def watch(self, request_id: str) -> Iterator[asyncio.Event]:
        """An event that is set at each change of that request."""
        event = asyncio.Event()
        with self._lock:
            self._events.setdefault(request_id, {})[event] = asyncio.get_running_loop()
        try:
            yield event
        finally:
            with self._lock:
                del self._events[request_id][event]
                if not self._events[request_id]:
                    del self._events[request_id]

    def hear(self, event: Event) -> None:
        self.wake(event.request.id)

    def wake(self, request_id: str) -> None:
        self._wake([request_id])

    def wake_all(self) -> None:
        self._wake(list(self._events))

    def close(self) -> None:
        """Send every waiter away, since the server is stopping."""
        self.closed = True
        self.wake_all()

    def _wake(self, keys: list[str]) -> None:
        with self._lock:
            for key in keys:
                for event, loop in self._events.get(key, {}).items():
                    loop.call_soon_threadsafe(event.set)


async def next_change(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()
