"""Reaching a running gate: the decision API for operators, and MCP for agents."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import httpx2
import typer

from control_plane.errors import GateError
from control_plane.server.sizes import MOST_ROOM
lazy from control_plane.state.folder import find_state

DEFAULT_URL = "http://127.0.0.1:8095"
_HEADERS = {
    "Accept": "application/json, text/event-stream",
    "Content-Type": "application/json",
    "MCP-Protocol-Version": "2025-11-25",
}


@dataclass(frozen=True)
class Client:
    url: str
    token: str

    def api(self, request_id: str | None = None, part: str = "", *, body: object = None, **query: Any) -> Any:
        if request_id is not None and not re.fullmatch(r"\w+|uni-authored/[\d-]+/\w+", request_id):
            raise GateError(
                "That is not a request's id or tag.", "`uni-gate pending` and `uni-gate log` list them."
            )
        path = "/".join(filter(None, ("api/proposals", request_id, part)))
        with self._calling(path, body, {key: value for key, value in query.items() if value}) as response:
            return json.loads(response.read())

    def call_tool(
        self, tool: str, arguments: dict[str, Any], on_progress: Callable[[str], None] = lambda _: None
    ) -> dict[str, Any]:
        """A dry run's lists come whole, in as many calls as they need."""
        if tool == "uni_check_change":
            return self._dry_run(arguments)
        return self._call(tool, arguments, on_progress)

    def _dry_run(self, arguments: dict[str, Any]) -> dict[str, Any]:
        lists: dict[str, list[Any]] = {"flags": [], "files": []}
        offset = 0
        while offset is not None:
            page = {"offset": offset, "max_characters": MOST_ROOM}
            reply = self._call("uni_check_change", arguments | page, lambda _: None)
            if not reply["ok"]:
                return reply
            lists = {name: earlier + reply["data"][name] for name, earlier in lists.items()}
            offset = reply["data"]["next_offset"]
        return reply | {"data": reply["data"] | lists}

    def _call(
        self, tool: str, arguments: dict[str, Any], on_progress: Callable[[str], None]
    ) -> dict[str, Any]:
        """One POST, as the gate keeps no sessions. Importing the MCP client would triple a command's time."""
        call = {"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        with self._calling("prod-mcp", body) as response:
            for message in (json.loads(event.data) for event in httpx2.EventSource(response) if event.data):
                if "result" in message:
                    return dict(message["result"]["structuredContent"])
                if "error" in message:
                    raise GateError(message["error"]["message"], "Check that the gate is of this release.")
                on_progress(message["params"].get("message", ""))
        raise self._unreachable(EOFError("it ended without an answer"))

    @contextmanager
    def _calling(
        self, path: str, body: object, query: dict[str, Any] | None = None
    ) -> Iterator[httpx2.Response]:
        try:
            with httpx2.stream(
                "GET" if body is None else "POST",
                f"{self.url}/{path}",
                params=query,
                content=None if body is None else json.dumps(body),
                headers=_HEADERS | {"Authorization": f"Bearer {self.token}"},
                timeout=120,
                trust_env=False,  # A proxy would be handed the token.
                verify=self.url.lower().startswith("https"),  # Loading certificates outlasts a local call.
            ) as response:
                if not response.is_success:
                    raise self._refused(response)
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self._unreachable(error) from error

    def _unreachable(self, error: Exception) -> GateError:
        return GateError(
            f"The call to the gate at {self.url} failed: {str(error).rstrip('.') or type(error).__name__}.",
            "Start it with `uni-gate serve`, or set UNI_GATE_URL.",
        )

    def _refused(self, response: httpx2.Response) -> GateError:
        with suppress(ValueError, KeyError, TypeError):
            body = json.loads(response.read())
            if "jsonrpc" in body and "reason" not in body["error"]["data"]:
                return GateError(body["error"]["message"], "Nothing was filed.")
            facts = body["error"]["data"] if "jsonrpc" in body else body
            return GateError(facts["reason"], facts["how_to_fix"])
        return GateError(f"{self.url} answered with HTTP {response.status_code}.", "Check UNI_GATE_URL.")


def connect(repo: Path, role: Literal["agent", "operator"]) -> Client:
    variable = f"UNI_GATE_{role.upper()}_TOKEN"
    token = os.environ.get(variable, "").strip()
    if not token and sys.stdin.isatty():
        token = typer.prompt(f"The {role}'s token", hide_input=True, err=True).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise GateError(f"There is no usable {role} token.", f"Set {variable} to one from `uni-gate init`.")
    return Client(gate_address(repo), token)


def gate_address(repo: Path, given: str | None = None) -> str:
    url = given or os.environ.get("UNI_GATE_URL") or _local_address(repo)
    return url.rstrip("/").removesuffix("/prod-mcp")


def _local_address(repo: Path) -> str:
    with suppress(GateError, OSError):
        return find_state(repo).address.read_text()
    return DEFAULT_URL
