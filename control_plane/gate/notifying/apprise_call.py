"""One call to Apprise, as a program. It reads its job on standard input, and prints each HTTP status.

Apprise blocks in ways that no thread can interrupt, and its log can hold a URL. A process can be killed, and
its log thrown away.
"""

import json
import logging
import re
import signal
import sys
from enum import IntEnum

SECONDS = 10


class Ending(IntEnum):
    DONE = 0
    NOT_INSTALLED = 3
    BAD_URL = 4
    NOT_DELIVERED = 5


class _PrintStatus(logging.Handler):
    """Apprise gives no status, but urllib3 logs one for each response."""

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.search(r'" (\d{3}) \S+$', record.getMessage()):
            print(found[1], flush=True)


def call(url: str, message: dict[str, str] | None) -> Ending:
    """Without a message, it only checks the URL."""
    try:
        import apprise
    except ImportError:
        return Ending.NOT_INSTALLED
    services = apprise.Apprise()
    if not services.add([url]):
        return Ending.BAD_URL
    if message is None:
        return Ending.DONE
    responses = logging.getLogger("urllib3.connectionpool")
    responses.setLevel(logging.DEBUG)
    responses.addHandler(_PrintStatus())
    signal.alarm(SECONDS)  # It ends this process, even if the gate is gone.
    # With no format named, Apprise escapes nothing. Its backslashes would break the link.
    is_sent = services.notify(message["body"], message["title"])
    return Ending.DONE if is_sent else Ending.NOT_DELIVERED


if __name__ == "__main__":
    sys.exit(call(**json.load(sys.stdin)))
