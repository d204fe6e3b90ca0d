"""A queue for each receiver, so that a slow one holds up neither the gate nor the others."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from anyio.from_thread import start_blocking_portal

from control_plane.config.load import Config
from control_plane.gate.events import Event, Listener
from control_plane.gate.notifying.news import Failure, News, Receiver, news_of
from control_plane.gate.notifying.services import Service
from control_plane.gate.notifying.webhook import Webhook

MOST_WAITING = 1000
_SECONDS_AT_A_STOP = 3
log = logging.getLogger(__name__)


class Outbox:
    """For its event loop's thread alone."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver, self._waiting = receiver, asyncio.Queue[News](MOST_WAITING)

    def put(self, news: News) -> None:
        try:
            self._waiting.put_nowait(news)
        except asyncio.QueueFull:
            self._log(news, Failure("QueueFull"))

    async def deliver(self) -> None:
        while True:
            news = await self._waiting.get()
            failure: Failure | None = Failure("Stopped")
            try:
                failure = await self._receiver.tell(news)
            except Exception as error:
                failure = Failure(type(error).__name__)
            finally:
                self._log(news, failure)
                self._waiting.task_done()

    async def emptied(self) -> None:
        await self._waiting.join()

    def give_up(self) -> None:
        while not self._waiting.empty():
            self._log(self._waiting.get_nowait(), Failure("Stopped"))

    def _log(self, news: News, failure: Failure | None) -> None:
        if failure:
            facts = {"request_id": news.request.id, "receiver": self._receiver.key, "news": news.name}
            log.warning(self._receiver.failure_event, extra={"facts": facts | failure._asdict()})


@contextmanager
def notifying(config: Config, url: str) -> Iterator[list[Listener]]:
    """The listeners that the config asks for. `url` is where the gate listens."""
    services = [Service(each, number) for number, each in enumerate(config.notify.urls)]
    receivers: list[Receiver] = [Webhook(str(config.webhook.url))] if config.webhook.url else []
    outboxes = [Outbox(receiver) for receiver in (*receivers, *services)]
    if not outboxes:
        yield []
        return
    with start_blocking_portal(name="notify") as portal:
        for service in services:
            portal.call(service.check)
        for outbox in outboxes:
            portal.start_task_soon(outbox.deliver)

        def hear(event: Event) -> None:
            if news := news_of(event, str(config.server.url or url)):
                for outbox in outboxes:
                    portal.call(outbox.put, news)

        try:
            yield [hear]
        finally:
            portal.call(_finish, outboxes)
            portal.call(portal.stop, True)


async def _finish(outboxes: Sequence[Outbox]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_AT_A_STOP):
            for outbox in outboxes:
                await outbox.emptied()
    for outbox in outboxes:
        outbox.give_up()
