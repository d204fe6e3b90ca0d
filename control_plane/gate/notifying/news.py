"""What there is to tell of an event, and what it takes to be told."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from control_plane.gate.events import Event, Filed, Landed, MergeMoved
from control_plane.state.request import Request, Verdict

_WORDS = {
    "pending": "waits for a decision",
    "landed": "landed with the verdict {verdict}",
    "queued": "waits to be merged",
    "merged": "is on the branch",
    "merge_failed": "failed on the merged tree",
    "conflict": "conflicts with the branch",
}


@dataclass(frozen=True)
class News:
    name: str
    request: Request
    link: str

    @property
    def verdict(self) -> Verdict | None:
        return self.request.outcome.verdict if self.request.outcome else None

    @property
    def words(self) -> str:
        return _WORDS[self.name].format(verdict=self.verdict)


class Failure(NamedTuple):
    """Never a library's message, which may hold the URL. A URL is a secret."""

    error: str
    status: int | None = None


class Receiver(Protocol):
    key: str  # Its place in the config.
    failure_event: str

    async def tell(self, news: News) -> Failure | None:
        """It must end in a bounded time, and at once when cancelled."""


def news_of(event: Event, console_url: str) -> News | None:
    link = f"{console_url.rstrip('/')}/requests/{event.request.id}"
    if isinstance(event, Filed | Landed):
        return News(event.request.state, event.request, link)
    if isinstance(event, MergeMoved):
        return News(event.merge.state.replace("failed", "merge_failed"), event.request, link)
    return None
