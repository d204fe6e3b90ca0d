"""The receiver that `webhook.url` names."""

import asyncio

import httpx2

from control_plane.gate.notifying.news import Failure, News

_SECONDS = 5


class Webhook:
    key, failure_event = "webhook.url", "webhook_failed"

    def __init__(self, url: str) -> None:
        self._url, self._trust = url, httpx2.create_ssl_context()

    async def tell(self, news: News) -> Failure | None:
        try:
            # The limit is on the whole post, since each dripped byte would renew a limit on reads.
            async with (
                httpx2.AsyncClient(timeout=None, verify=self._trust) as client,
                asyncio.timeout(_SECONDS),
                client.stream("POST", self._url, json=_body(news)) as response,
            ):
                return None if response.is_success else Failure("HTTPStatusError", response.status_code)
        except (httpx2.HTTPError, TimeoutError) as error:
            return Failure(type(error).__name__)


def _body(news: News) -> dict[str, str | None]:
    request = news.request
    return {
        "event": news.name,
        "request_id": request.id,
        "proposer": request.proposer,
        "tag": request.change.tag,
        "verdict": news.verdict,
        "commit": request.merge.commit if news.name == "merged" and request.merge else None,
        "link": news.link,
        "text": f"{request.change.tag} from {request.proposer} {news.words}: {news.link}",
    }
