"""The merge queue beside testing the same changes one by one."""

import argparse
import tempfile
import time
from pathlib import Path

from tests.benchmarks.workload import generate_repository
from tests.support.flow import BY_HAND, FlowGate
from tests.support.gate import LAUNCHER, running_gate

CHANGES = 20
SLEEPER = "sleep 2\n! test -e left -a -e right\n"
CLASHES = (2, 7, 11, 16, 20)  # The later of the two. The first change is the other.


def queue_seconds(folder, size, clash=None, one_by_one=False):
    repo = generate_repository(folder / "repo", size)
    repo.commit({LAUNCHER: SLEEPER})
    names = [{1: "left", clash: "right"}.get(number, f"file-{number}") for number in range(1, CHANGES + 1)]
    with running_gate(
        folder, kind=FlowGate, repo=repo, env=BY_HAND | {"UNI_GATE_SANDBOX__PARALLEL": "10"}
    ) as gate:
        ids = [gate.add(name) for name in names]
        for request_id in ids:
            gate.approve(request_id)
        gate.stop()
        del gate.env["UNI_GATE_SANDBOX__PARALLEL"]
        repo.commit({"moved": "so that no landing's run serves a merge\n"})
        gate.start()
        time.sleep(3)
        start = time.perf_counter()
        for request_id in ids:
            gate.queue(request_id)
            if one_by_one:
                settled(gate, request_id)
        states = [settled(gate, request_id) for request_id in ids]
        assert states == ["failed" if name == "right" else "merged" for name in names], states
        return time.perf_counter() - start


def settled(gate, request_id):
    return gate.api(f"/api/proposals/{request_id}?wait_seconds=100").json()["merge"]["state"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[500])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="uni-gate-bench-") as name:
        for size in options.sizes:
            baseline = queue_seconds(Path(name, f"{size}-one-by-one"), size, one_by_one=True)
            print(f"{size:,} files, one by one: {baseline:.1f} s", flush=True)
            for clash in (None, *CLASHES):
                seconds = queue_seconds(Path(name, f"{size}-{clash}"), size, clash)
                print(f"  clash at {clash}: {seconds:.1f} s, {baseline / seconds:.1f}x", flush=True)


if __name__ == "__main__":
    main()
