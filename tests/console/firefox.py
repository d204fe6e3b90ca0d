"""A stock Firefox over WebDriver BiDi. Playwright drives only its own build, which it downloads."""

import itertools
import json
import os
import signal
import subprocess
from contextlib import closing, contextmanager, suppress

from websocket import create_connection

from tests.support.waiting import eventually

ENTER, CONTROL = "\ue007", "\ue009"
_OFFLINE = 'user_pref("network.dns.disabled", true);\n'  # So that it calls none of its maker's hosts.


class Refused(Exception):
    pass


class Tab:
    def __init__(self, connection):
        self._connection, self._numbers = connection, itertools.count(1)
        self._ask("session.new", capabilities={})
        self._context = self._ask("browsingContext.create", type="tab")["context"]

    def _ask(self, method, **params):
        number = next(self._numbers)
        self._connection.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self._connection.recv())).get("id") != number:
            pass
        if answer["type"] != "success":
            raise Refused(answer)
        return answer["result"]

    def _evaluate(self, expression):
        target = {"context": self._context}
        return self._ask("script.evaluate", expression=expression, target=target, awaitPromise=False)[
            "result"
        ]

    def _act(self, kind, actions):
        self._ask(
            "input.performActions",
            context=self._context,
            actions=[{"type": kind, "id": kind, "actions": actions}],
        )

    def open(self, url):
        self._ask("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def wait_for(self, selector, words):
        element = f"document.querySelector({json.dumps(selector)})"
        text = f"document.readyState == 'complete' && {element}?.textContent"

        def is_there():
            with suppress(Refused):  # The page is being replaced.
                return words in (self._evaluate(text).get("value") or "")

        eventually(is_there)

    def click(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        find = f"({element}.scrollIntoView({{block: 'center'}}), {element})"
        origin = {"type": "element", "element": {"sharedId": self._evaluate(find)["sharedId"]}}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def type(self, text, holding=""):
        strokes = [*(("keyDown", key) for key in holding)]
        strokes += [(kind, key) for key in text for kind in ("keyDown", "keyUp")]
        strokes += [("keyUp", key) for key in holding]
        self._act("key", [{"type": kind, "value": key} for kind, key in strokes])


@contextmanager
def firefox(profile):
    profile.mkdir()
    (profile / "user.js").write_text(_OFFLINE)
    command = ["firefox-esr", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    env, address = os.environ | {"HOME": str(profile)}, profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(command, env=env, start_new_session=True) as process:
        try:
            eventually(lambda: address.exists() and address.read_text().strip().endswith("}"), 120)
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(address.read_text()))
            with closing(create_connection(url, timeout=120, suppress_origin=True)) as connection:
                yield Tab(connection)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
