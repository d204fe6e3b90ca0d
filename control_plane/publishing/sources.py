"""Reaching the status sources, each within a deadline and a size limit."""

import asyncio
import json
import os
import signal
import stat
from collections.abc import AsyncIterator, Sized
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL

import anyio
import httpx2
from pydantic import AnyUrl

DEADLINE_SECONDS = 1.8  # Leaves time to publish within 2 s.
MAX_SOURCE_BYTES = 1 << 20


class SourceFault(Exception):
    """Its message is published, so it is always our own words: never the source's, or its address."""


async def is_up(address: AnyUrl) -> bool:
    try:
        async with _guarded():
            if address.scheme == "tcp":
                loop, host = asyncio.get_running_loop(), str(address.host).strip("[]")
                transport, _ = await loop.create_connection(asyncio.Protocol, host, address.port or 0)
                transport.close()
                return True
            async with _get(str(address)) as response:
                return not response.is_error
    except SourceFault:
        return False


async def fetch_json(url: str) -> object:
    async with _guarded(), _get(url) as response:
        if not response.is_success:
            raise SourceFault(f"answered HTTP {response.status_code}")
        return parse_json(await _collect(response.aiter_raw()))


async def read_json(path: Path) -> object:
    async with _guarded():
        return parse_json(await asyncio.to_thread(_read_file, path))


async def run_for_json(command: list[str], folder: Path) -> object:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("UNI_GATE_")}
    async with (
        _guarded(),
        await anyio.open_process(
            command, cwd=folder, env=environment, stdin=DEVNULL, stderr=DEVNULL, start_new_session=True
        ) as process,
    ):
        try:
            assert process.stdout
            output = await _collect(process.stdout)
            if status := await process.wait():
                raise SourceFault(f"ended with status {status}")
            return parse_json(output)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def parse_json(data: bytes) -> object:
    _check_size(data)
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        raise SourceFault(f"is not valid JSON at line {error.lineno}, column {error.colno}") from error
    except (ValueError, RecursionError) as error:
        raise SourceFault("is not valid JSON in UTF-8") from error


@asynccontextmanager
async def _guarded() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            yield
    except TimeoutError as error:
        raise SourceFault("did not answer in time") from error
    except (OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise SourceFault("is not reachable") from error


@asynccontextmanager
async def _get(url: str) -> AsyncIterator[httpx2.Response]:
    async with (
        httpx2.AsyncClient(trust_env=False, headers={"Accept-Encoding": "identity"}) as client,
        client.stream("GET", url) as response,
    ):
        yield response


async def _collect(chunks: AsyncIterator[bytes]) -> bytes:
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        _check_size(data)
    return bytes(data)


def _check_size(data: Sized) -> None:
    if len(data) > MAX_SOURCE_BYTES:
        raise SourceFault(f"is larger than {MAX_SOURCE_BYTES:,} bytes")


def _read_file(path: Path) -> bytes:
    if not stat.S_ISREG(path.stat().st_mode):
        raise SourceFault("is not a regular file")
    with path.open("rb") as file:
        return file.read(MAX_SOURCE_BYTES + 1)
