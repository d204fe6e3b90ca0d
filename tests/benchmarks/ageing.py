"""Whether a gate slows with its history or with waiting calls, and what it weighs."""

import argparse
import asyncio
import itertools
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from tests.benchmarks.workload import driving, generate_repository, megabytes
from tests.support.flow import FlowGate
from tests.support.gate import LAUNCHER, new_file, running_gate

AT_ONCE = 5
_numbers = itertools.count()


class Author:
    """Each of its changes edits its own file, and is approved at once. Rehearsals are off."""

    def __init__(self, driver, number):
        self._driver, self._path, self._text = driver, f"src/0/{number}/edited.txt", None

    async def merge(self):
        start, (before, self._text) = time.perf_counter(), (self._text, f"edit {next(_numbers)}")
        edit = f"--- a/{self._path}\n+++ b/{self._path}\n@@ -1 +1 @@\n-{before}\n+{self._text}\n"
        request_id = await submit(self._driver, edit if before else new_file(self._path, self._text))
        path, operator = f"/api/proposals/{request_id}", self._driver.operator
        tree = (await operator.get(path)).json()["tree"]
        await operator.post(f"{path}/decision", json={"decision": "approve", "tree": tree})
        merge = (await operator.get(f"{path}?wait_seconds=100", timeout=100)).json()["merge"]
        assert merge["state"] == "merged", merge
        return time.perf_counter() - start


async def submit(driver, diff):
    arguments = {"diff": diff, "title": "Edit a line", "wait_seconds": 0}
    return (await driver.agent.call_tool("uni_submit_change", arguments)).structured_content["data"][
        "request_id"
    ]


async def compare(label, first, second):
    times = {first: [], second: []}
    for _ in range(15):
        for author, seconds in times.items():
            await asyncio.sleep(0.5)
            seconds.append(await author.merge())
    one, other = (median(seconds) * 1000 for seconds in times.values())
    print(f"{label}: {other:.0f} ms against {one:.0f} ms, {other / one:.2f}x", flush=True)


def time_commands(gate, merges):
    entries = int(gate.repo.git("rev-list", "--count", "--grep=^Evidence for ", "refs/uni/evidence"))
    print(f"After {merges:,} changes, in {entries:,} entries: the server has {megabytes(gate):.0f} MB")
    for command in (
        ["verify", "--all"],
        ["verify", "--branch", "main"],
        ["sync"],
        ["audit"],
        ["log"],
        ["doctor"],
    ):
        start = time.perf_counter()
        gate.cli(*command)
        print(f"  {' '.join(command)}: {time.perf_counter() - start:.2f} s", flush=True)


async def beside_waiting_calls(driver, first, second):
    ids = [await submit(driver, new_file("waiting", str(number))) for number in range(199)]
    async with AsyncExitStack() as waiters:
        calls = []
        for part in (ids[:67], ids[67:134], [*ids[134:], ids[0]]):  # A client holds 100 connections at most.
            client = await waiters.enter_async_context(driver.gate.session())
            calls += [
                asyncio.create_task(
                    client.call_tool("approvals_status", {"request_id": each, "wait_seconds": 600})
                )
                for each in part
            ]
        await asyncio.sleep(2)
        await compare(f"A merge beside {len(calls)} waiting calls", first, second)
        print(f"The server with them: {megabytes(driver.gate):.0f} MB")
        for each in ids:
            await driver.agent.call_tool("uni_withdraw_change", {"request_id": each})
        await asyncio.gather(*calls)


async def measure(folder, merges):
    async with AsyncExitStack() as stack:

        async def start(name):
            repo = generate_repository(folder / name / "repo", 500)
            repo.commit({LAUNCHER: "true\n"})
            settings = {"UNI_GATE_BRANCH__REHEARSE": "false"}
            gate = stack.enter_context(running_gate(folder / name, kind=FlowGate, repo=repo, env=settings))
            return await stack.enter_async_context(driving(gate))

        young, old = await start("young"), await start("old")
        newcomer, authors = Author(young, 0), [Author(old, number) for number in range(AT_ONCE)]
        await asyncio.sleep(5)
        print(f"A new server: {megabytes(young.gate):.0f} MB")
        await beside_waiting_calls(old, newcomer, authors[0])
        done = 15
        for goal in (merges // 10, merges):
            while done < goal:
                await asyncio.gather(*(author.merge() for author in authors))
                done += AT_ONCE
            await asyncio.to_thread(time_commands, old.gate, done)
        await compare(f"Merge {done:,} against one of the first 30", newcomer, authors[0])
        print(f"The idle server after {done:,} merges: {megabytes(old.gate):.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--merges", type=int, default=10_000)
    with tempfile.TemporaryDirectory(prefix="uni-gate-bench-") as scratch:
        asyncio.run(measure(Path(scratch), parser.parse_args().merges))
