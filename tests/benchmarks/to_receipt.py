"""From approval to receipt, with rehearsals off: uni-gate on both sandboxes, beside its peers."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager

from control_plane.config.load import load_config
from tests.benchmarks.peers import PEERS, time_peer
from tests.benchmarks.workload import driving, settle
from tests.support.gate import running_gate
from tests.support.repos import Repo

SANDBOXES = ("bwrap", "docker")
APPROVAL, STREAM = "Approval to receipt", "Proposal to receipt, 20 in a row"
ADVANCED, COLD = "First after the branch moves", "Very first, cold"
RESTARTED, SHUTDOWN = "First after a restart", "Shutdown"
REFUSAL, CHECK = "A refusal", "`uni_check_change`"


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
    await settle()
    start = time.perf_counter()
    driver.gate.stop()
    times[SHUTDOWN, sandbox].append(time.perf_counter() - start)
    driver.gate.start()
    times[RESTARTED, sandbox].append(await driver.land())


@asynccontextmanager
async def rounds(folder, origin, size, times):
    """Gives the function that plays one round."""
    image, drivers = load_config(None).sandbox.image, {}

    async def play(number):
        for name in PEERS:
            await settle()
            times["peer", name].append(await time_peer(name, origin, image))
        for sandbox, driver in drivers.items():
            for part in (gate_round, stream_round)[: 2 if number % 3 == 0 else 1]:
                await settle()
                await part(driver, times, sandbox)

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
        yield play
