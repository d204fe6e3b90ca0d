"""Telling a chat room or a pager how a request gets on. It gets a link, never the diff."""

import logging
from concurrent.futures import ThreadPoolExecutor

import httpx2

from control_plane.gate.events import Event, Filed, Landed, MergeMoved
from control_plane.state.request import Request

_NEWS = {
    "pending": "waits for a decision",
    "landed": "landed with the verdict {verdict}",
    "queued": "waits to be merged",
    "merged": "is on the branch",
    "merge_failed": "failed on the merged tree",
    "conflict": "conflicts with the branch",
}
log = logging.getLogger(__name__)


class Webhook:
    def __init__(self, url: str, console_url: str) -> None:
        self._url, self._console_url = url, console_url.rstrip("/")
        self._client = httpx2.Client(timeout=5)
        self._thread = ThreadPoolExecutor(1, "webhook")

    def hear(self, event: Event) -> None:
        if isinstance(event, Filed | Landed):
            self._thread.submit(self._post, event.request, event.request.state)
        elif isinstance(event, MergeMoved):
            self._thread.submit(
                self._post, event.request, event.merge.state.replace("failed", "merge_failed")
            )

    def _post(self, request: Request, name: str) -> None:
        link, tag = f"{self._console_url}/requests/{request.id}", request.change.tag
        verdict = request.outcome.verdict if request.outcome else None
        news = _NEWS[name].format(verdict=verdict)
        body = {
            "event": name,
            "request_id": request.id,
            "proposer": request.proposer,
            "tag": tag,
            "verdict": verdict,
            "commit": request.merge.commit if name == "merged" and request.merge else None,
            "link": link,
            "text": f"{tag} from {request.proposer} {news}: {link}",
        }
        try:
            self._client.post(self._url, json=body).raise_for_status()
        except httpx2.HTTPError as error:
            # Only the kind of error: a webhook's URL is a secret.
            log.warning(
                "webhook_failed", extra={"facts": {"request_id": request.id, "error": type(error).__name__}}
            )

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._client.close()
