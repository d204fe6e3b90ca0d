"""Whether a gate slows with its history or with waiting calls, and what it weighs."""

import argparse
import asyncio
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from tests.benchmarks.workload import driving, generate_repository, megabytes
from tests.support.gate import new_file, running_gate


async def compare(label, first, second):
    times = {first: [], second: []}
    for _ in range(15):
        for driver, seconds in times.items():
            await asyncio.sleep(0.5)
            seconds.append(await driver.land())
    one, other = (median(seconds) * 1000 for seconds in times.values())
    print(f"{label}: {other:.0f} ms against {one:.0f} ms, {other / one:.2f}x", flush=True)


def time_commands(gate, landings):
    for command in (["verify", "--all", "--key", gate.public_key], ["sync"], ["audit"], ["log"], ["doctor"]):
        start = time.perf_counter()
        gate.cli(*command)
        print(f"{command[0]} at {landings:,} landings: {time.perf_counter() - start:.2f} s", flush=True)


async def measure(folder, landings):
    async with AsyncExitStack() as stack:
        gates = [
            stack.enter_context(
                running_gate(folder / name, repo=generate_repository(folder / name / "repo", 500))
            )
            for name in ("young", "old")
        ]
        young, old = [await stack.enter_async_context(driving(gate)) for gate in gates]
        await asyncio.sleep(5)
        print(f"Idle server: {megabytes(young.gate):.0f} MB")
        ids = [(await old.file(new_file("waiting", str(number))))[0] for number in range(199)]
        async with AsyncExitStack() as waiters:
            calls = []
            for part in (
                ids[:67],
                ids[67:134],
                [*ids[134:], ids[0]],
            ):  # A client holds 100 connections at most.
                client = await waiters.enter_async_context(old.gate.session())
                calls += [
                    asyncio.create_task(
                        client.call_tool("approvals_status", {"request_id": each, "wait_seconds": 600})
                    )
                    for each in part
                ]
            await asyncio.sleep(2)
            await compare(f"A landing beside {len(calls)} waiting calls", young, old)
            print(f"Server with them: {megabytes(old.gate):.0f} MB")
            for each in ids:
                await old.agent.call_tool("uni_withdraw_change", {"request_id": each})
            await asyncio.gather(*calls)
        done = 15
        for goal in (landings // 10, landings):
            while done < goal:
                await asyncio.gather(*(old.land() for _ in range(5)))
                done += 5
            await asyncio.to_thread(time_commands, old.gate, done)
        await compare(f"Landing {done:,} against one of the first 30", young, old)
        print(f"Idle server after {done:,} landings: {megabytes(old.gate):.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landings", type=int, default=10_000)
    with tempfile.TemporaryDirectory(prefix="uni-gate-bench-") as scratch:
        asyncio.run(measure(Path(scratch), parser.parse_args().landings))
