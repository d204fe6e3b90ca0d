"""The job: on a generated repository, land a one-line diff and run a one-line launcher."""

import asyncio
import itertools
import os
import random
import re
import time
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2

from tests.support.gate import BASE_FILES, LAUNCHER
from tests.support.repos import Repo

TARGET = "src/0/0/target.txt"
FIXED_FILES = BASE_FILES | {TARGET: "before\n", LAUNCHER: f"grep -q after {TARGET}\n"}
_numbers = itertools.count()


def next_diff():
    return f"--- a/{TARGET}\n+++ b/{TARGET}\n@@ -1 +1 @@\n-before\n+after {next(_numbers)}\n"


def generate_repository(root, count):
    """Files of text that average 4 kB, 50 to a folder, in one pack."""
    chance, repo = random.Random(count), Repo.create(root)
    lines = [f"{chance.randbytes(12).hex()} = {chance.randbytes(18).hex()}\n" for _ in range(20_000)]
    files = {
        f"src/{n // 2500}/{n // 50 % 50}/{n}.txt": "".join(chance.choices(lines, k=chance.randint(16, 112)))
        for n in range(count - len(FIXED_FILES))
    }
    stream = "commit refs/heads/main\ncommitter Test <test@example.invalid> 0 +0000\ndata 0\n" + "".join(
        f"M 100644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in (files | FIXED_FILES).items()
    )
    repo.git("fast-import", "--quiet", "--depth=0", stdin=stream.encode())
    repo.git("reset", "-q", "--hard")
    return repo


async def settle():
    """So that no way pays for the last one's clean-up."""
    os.sync()
    await asyncio.sleep(1)


def megabytes(gate, field="VmRSS"):
    status = Path(f"/proc/{gate.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


class Driver:
    """An agent on the real MCP client, and an operator on the decision API. Each method gives seconds."""

    def __init__(self, gate, agent, operator):
        self.gate, self.agent, self.operator = gate, agent, operator
        self.follow_head()

    def follow_head(self):
        self._arguments = self.gate.arguments()

    async def call(self, tool, **changes):
        return (await self.agent.call_tool(tool, self._arguments | changes)).structured_content

    async def file(self, diff=None):
        request_id = (await self.call("uni_propose_change", diff=diff or next_diff(), wait_seconds=0))[
            "data"
        ]["request_id"]
        return request_id, (await self.operator.get(f"/api/proposals/{request_id}")).json()["tree"]

    async def approve(self, request_id, tree):
        start = time.perf_counter()
        await self.operator.post(
            f"/api/proposals/{request_id}/decision", json={"decision": "approve", "tree": tree}
        )
        reply = await self.agent.call_tool(
            "approvals_status", {"request_id": request_id, "wait_seconds": 300}
        )
        assert reply.structured_content["data"].get("verdict") == "PASS", reply
        return time.perf_counter() - start

    async def land(self):
        start = time.perf_counter()
        await self.approve(*await self.file())
        return time.perf_counter() - start

    async def refusal(self):
        start = time.perf_counter()
        reply = await self.call("uni_propose_change", diff=next_diff(), review_verdict_path="absent.md")
        assert reply["data"]["failed_field"] == "review_verdict_path"
        return time.perf_counter() - start

    async def check(self):
        start = time.perf_counter()
        assert (await self.call("uni_check_change", diff=next_diff()))["ok"]
        return time.perf_counter() - start


@asynccontextmanager
async def driving(gate):
    headers = {"Authorization": f"Bearer {gate.operator_token}"}
    async with (
        gate.session() as agent,
        httpx2.AsyncClient(base_url=gate.url, headers=headers, trust_env=False) as operator,
    ):
        await agent.list_tools()
        yield Driver(gate, agent, operator)
