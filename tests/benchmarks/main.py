"""`make bench`: uni-gate beside a forge and beside its sandboxed peers, taking turns in one run."""

import argparse
import asyncio
import tempfile
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

from tests.benchmarks import report, to_branch, to_receipt
from tests.benchmarks.workload import generate_repository

PARTS = {"branch": to_branch, "receipt": to_receipt}


async def measure(folder, size, parts, rounds):
    origin, times = generate_repository(folder / "origin", size), defaultdict(list)
    async with AsyncExitStack() as stack:
        plays = [
            await stack.enter_async_context(PARTS[part].rounds(folder, origin, size, times)) for part in parts
        ]
        for number in range(rounds):
            for play in plays:
                await play(number)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000, 50_000])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chart", type=Path, default=Path("docs/performance.svg"))
    options, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory(prefix="uni-gate-bench-") as folder:
        Path(folder).chmod(0o755)  # The forge may run as another user.
        for size in options.sizes:
            print(f"Measuring {size:,} files", flush=True)
            results[size] = asyncio.run(measure(Path(folder, str(size)), size, options.parts, options.rounds))
        if "branch" in options.parts:
            report.print_branch_tables(results)
        if "receipt" in options.parts:
            report.print_receipt_tables(results)
        if set(options.parts) == set(PARTS):
            report.draw_chart(results, options.chart)


if __name__ == "__main__":
    main()
