"""Reaching a running gate: the decision API for operators, and MCP for agents."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import httpx2
import typer

from control_plane.errors import GateError
from control_plane.server.sizes import MOST_ROOM

DEFAULT_URL = "http://127.0.0.1:8095"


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
        try:
            response = httpx2.request(
                "GET" if body is None else "POST",
                f"{self.url}/{path}",
                params={key: value for key, value in query.items() if value},
                json=body,
                headers=self._headers,
                timeout=120,
                trust_env=False,  # A proxy would be handed the token.
                verify=self._is_tls,
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self._unreachable(error) from error
        if not response.is_success:
            raise self._refused(response)
        return response.json()

    async def call_tool(
        self, tool: str, arguments: dict[str, Any], on_progress: Callable[[str], None] = lambda _: None
    ) -> dict[str, Any]:
        """A dry run's lists come whole, in as many calls as they need."""
        if tool == "uni_check_change":
            return await self._dry_run(arguments)
        return await self._call(tool, arguments, on_progress)

    async def _dry_run(self, arguments: dict[str, Any]) -> dict[str, Any]:
        lists: dict[str, list[Any]] = {"flags": [], "files": []}
        offset = 0
        while offset is not None:
            page = {"offset": offset, "max_characters": MOST_ROOM}
            reply = await self._call("uni_check_change", arguments | page, lambda _: None)
            if not reply["ok"]:
                return reply
            lists = {name: earlier + reply["data"][name] for name, earlier in lists.items()}
            offset = reply["data"]["next_offset"]
        return reply | {"data": reply["data"] | lists}

    async def _call(
        self, tool: str, arguments: dict[str, Any], on_progress: Callable[[str], None]
    ) -> dict[str, Any]:
        from mcp import Client as McpClient
        from mcp.client.streamable_http import streamable_http_client

        refusals: list[GateError] = []

        async def keep_refusal(response: httpx2.Response) -> None:
            if response.status_code in (400, 401, 403, 421):
                await response.aread()
                refusals.append(self._refused(response))

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            on_progress(message or "")

        hooks = {"response": [keep_refusal]}
        try:
            async with (
                httpx2.AsyncClient(
                    headers=self._headers,
                    timeout=120,
                    trust_env=False,
                    verify=self._is_tls,
                    event_hooks=hooks,
                ) as http,
                McpClient(streamable_http_client(f"{self.url}/prod-mcp", http_client=http)) as session,
            ):
                result = await session.call_tool(tool, arguments, progress_callback=progress)
        except Exception as error:
            raise refusals[0] if refusals else self._unreachable(error) from error
        return dict(result.structured_content)

    @property
    def _is_tls(self) -> bool:
        """Loading certificates takes longer than a whole local call."""
        return self.url.lower().startswith("https")

    @property
    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def _unreachable(self, error: BaseException) -> GateError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return GateError(
            f"The call to the gate at {self.url} failed: {str(error).rstrip('.') or type(error).__name__}.",
            "Start it with `uni-gate serve`, or set UNI_GATE_URL.",
        )

    def _refused(self, response: httpx2.Response) -> GateError:
        with suppress(ValueError, KeyError, TypeError):
            body = response.json()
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
    from control_plane.state.folder import find_state

    with suppress(GateError, OSError):
        return find_state(repo).address.read_text()
    return DEFAULT_URL
