"""A diff at the limits, from proposal to receipt; and each diff past one, to its refusal."""

import asyncio
import tempfile
import time

from tests.benchmarks.workload import driving, megabytes
from tests.support.gate import running_gate
from tests.support.large_diffs import PAST_A_LIMIT, ZEROS, new_files


async def measure(gate):
    async with driving(gate) as driver:
        for name, (make, _) in PAST_A_LIMIT.items():
            diff, start = make(), time.perf_counter()
            reply = await driver.call("uni_propose_change", diff=diff)
            assert reply["data"]["failed_field"] == "diff"
            print(f"Refusing {name}: {time.perf_counter() - start:.2f} s")
        print(f"The server's peak so far: {megabytes(gate, 'VmHWM'):.0f} MB")
        for letter in "abc":
            diff, start = new_files(5000, f"{letter * 55}\n" * 10, letter), time.perf_counter()
            await driver.approve(*await driver.file(diff))
            print(f"Landing 5,000 files in {len(diff):,} bytes: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="uni-gate-bench-") as folder, running_gate(folder, ZEROS) as live:
        asyncio.run(measure(live))
