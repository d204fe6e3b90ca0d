"""The receivers that `notify.urls` names, which Apprise reaches."""

import json
import signal
import subprocess
import sys

import anyio
from pydantic import SecretStr

from control_plane.errors import GateError
from control_plane.gate.notifying import apprise_call
from control_plane.gate.notifying.apprise_call import Ending
from control_plane.gate.notifying.inert import inert
from control_plane.gate.notifying.news import Failure, News

# By its path, since with a plain -m a file in the repository could stand in for a module.
_COMMAND = (sys.executable, "-P", apprise_call.__file__)
_ERRORS = {Ending.NOT_DELIVERED: "NotDelivered", -signal.SIGALRM: "TimeoutError"}


class Service:
    failure_event = "notify_failed"

    def __init__(self, url: SecretStr, number: int) -> None:
        self._url, self.key = url, f"notify.urls.{number}"

    async def check(self) -> None:
        ending = (await self._call(None)).returncode
        if ending == Ending.NOT_INSTALLED:
            raise GateError(
                "`notify.urls` needs Apprise, which is not installed.",
                'Run `pip install ".[notify]"` in uni-gate\'s source folder, or remove the key.',
            )
        if ending != Ending.DONE:
            raise GateError(
                f"The config is not valid: {self.key} (counting from 0) is no URL that Apprise can use.",
                "Correct it; see docs/operations.md. `apprise --dry-run -vv -b test URL` says what is wrong.",
            )

    async def tell(self, news: News) -> Failure | None:
        request = news.request
        body = f"“{inert(request.change.shown_title)}” from {inert(request.proposer)}\n{news.link}"
        done = await self._call({"title": f"A change {news.words}", "body": body})
        if done.returncode == Ending.DONE:
            return None
        statuses = [int(line) for line in done.stdout.splitlines() if line.isdigit()]
        error = _ERRORS.get(done.returncode, f"Exit status {done.returncode}")
        return Failure(error, max(statuses, default=None))

    async def _call(self, message: dict[str, str] | None) -> subprocess.CompletedProcess[bytes]:
        job = {"url": self._url.get_secret_value(), "message": message}  # Any user could read an argument.
        return await anyio.run_process(
            _COMMAND,
            input=json.dumps(job).encode(),
            stderr=subprocess.DEVNULL,
            check=False,
            start_new_session=True,  # Ctrl-C is for the gate, which lets posts finish.
        )
