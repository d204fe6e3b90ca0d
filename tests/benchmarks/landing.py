"""`make bench`: uni-gate on both sandboxes beside its peers, interleaved in one run."""

import argparse
import asyncio
import os
import tempfile
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

from control_plane.config.load import load_config
from tests.benchmarks.peers import PEERS, time_peer
from tests.benchmarks.report import ADVANCED, APPROVAL, CHECK, COLD, REFUSAL, STREAM, draw_chart, print_tables
from tests.benchmarks.workload import driving, generate_repository
from tests.support.gate import running_gate
from tests.support.repos import Repo

SANDBOXES = ("bwrap", "docker")


async def settle():
    """So that no way pays for the last one's clean-up."""
    os.sync()
    await asyncio.sleep(1)


async def gate_round(driver, times, sandbox):
    filed = await driver.file()
    await asyncio.sleep(2)
    times[APPROVAL, sandbox].append(await driver.approve(*filed))
    await settle()
    times[REFUSAL, sandbox] += [await driver.refusal() for _ in range(5)]
    times[CHECK, sandbox] += [await driver.check() for _ in range(5)]


async def stream_round(driver, times, sandbox):
    times[STREAM, sandbox] += [await driver.land() for _ in range(20)]
    for _ in range(3):
        driver.gate.repo.commit({"moving.txt": driver.gate.repo.head()})
        driver.follow_head()
        times[ADVANCED, sandbox].append(await driver.land())


async def measure(folder, size, rounds):
    origin, image = generate_repository(folder / "origin", size), load_config(None).sandbox.image
    times, drivers = defaultdict(list), {}
    async with AsyncExitStack() as stack:
        for sandbox in SANDBOXES:
            origin.git("clone", "-q", ".", folder / sandbox / "repo")
            await settle()
            gate = stack.enter_context(
                running_gate(folder / sandbox, sandbox=sandbox, repo=Repo(folder / sandbox / "repo"))
            )
            drivers[sandbox] = await stack.enter_async_context(driving(gate))
            times[COLD, sandbox].append(await drivers[sandbox].land())
            await asyncio.sleep(2 + size / 2500)  # The first snapshot may still be in the making.
        for number in range(rounds):
            for name in PEERS:
                await settle()
                times["peer", name].append(await time_peer(name, origin, image))
            for sandbox, driver in drivers.items():
                for part in (gate_round, stream_round)[: 2 if number % 3 == 0 else 1]:
                    await settle()
                    await part(driver, times, sandbox)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000, 50_000])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chart", type=Path, default=Path("docs/performance.svg"))
    options, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory(prefix="uni-gate-bench-") as folder:
        for size in options.sizes:
            print(f"Measuring {size:,} files", flush=True)
            results[size] = asyncio.run(measure(Path(folder, str(size)), size, options.rounds))
        print_tables(results, SANDBOXES)
        draw_chart(results, SANDBOXES, options.chart)


if __name__ == "__main__":
    main()
