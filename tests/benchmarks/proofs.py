"""Proofs of real changes, and what a report costs.

`python -m tests.benchmarks.proofs ARCHIVE...` takes source archives of a project that pytest tests, oldest
first, and submits each as one change to the one before. With no argument it times a report.
"""

import json
import re
import statistics
import sys
import tarfile
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from control_plane.runs.archive import RunArchive
from control_plane.runs.jobs import job_on
from control_plane.runs.queue import Ask, Priority, RunQueue
from control_plane.state.database import Database
from control_plane.state.runs import RunTable
from tests.support.flow import FlowGate
from tests.support.gate import LAUNCHER, running_gate
from tests.support.proving import PYTEST_LAUNCHER, junit, proof_of, submit_files, with_pytest
from tests.support.sandboxes import Bench

_PACKAGING = re.compile(r"(^|/)(\.|PKG-INFO$)|\.egg-info/")
_BUDGET_SECONDS = 10


def files_of(path):
    with tarfile.open(path) as archive:
        members = {each.name.partition("/")[2]: each for each in archive if each.isfile()}
        return {
            path: archive.extractfile(each).read()
            for path, each in members.items()
            if not _PACKAGING.search(path)
        }


def prove_releases(archives):
    for earlier, later in pairwise(archives):
        before, after = files_of(earlier), files_of(later)
        changes = {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}
        env = with_pytest(budget_seconds=_BUDGET_SECONDS)
        with (
            tempfile.TemporaryDirectory() as folder,
            running_gate(folder, before | {LAUNCHER: PYTEST_LAUNCHER}, FlowGate, env=env) as gate,
        ):
            request_id = submit_files(gate, changes, f"Release {later.name}")
            summary = proof_of(gate, request_id, 900)["summary"]
            rehearsal, proof = gate.rehearsal(request_id), json.loads(gate.read(request_id, "proof"))
            about = {"release": later.name, "summary": summary, "changed": sorted(changes)}
            print(
                json.dumps(about | {key: rehearsal[key] for key in ("verdict", "tests")} | proof), flush=True
            )


def time_reports(kind, rounds=15):
    """Milliseconds from asking for a run to its being stored, with the same file copied to two places."""
    with tempfile.TemporaryDirectory() as folder, Database(Path(folder, "db"), create=True) as database:
        sizes = (2000, 100_000)
        names = [
            f"test_a_function_with_a_usual_name[case-{number}-of-a-long-list]" for number in range(max(sizes))
        ]
        bench = Bench(Path(folder), kind).create({f"{size}.xml": junit(names[:size]) for size in sizes})
        queue = RunQueue(bench.open(serving=True).runner, RunArchive(RunTable(database)), 1)

        def timed(script):
            job = job_on(bench.tree(), ["sh", "-c", script])
            bench.runner.prepare(job.tree)
            time.sleep(1.5)  # For a spare sandbox, so that no start is timed.
            started = time.perf_counter()
            queue.ask(
                Ask(job.tree, job.command, lambda: job, Priority.LANDING, will_do=lambda _: False)
            ).outcome.result()
            return 1000 * (time.perf_counter() - started)

        for size in sizes:
            pairs = [
                [timed(f"cp {size}.xml {to}") for to in ("/tmp/x", "$UNI_JUNIT_XML")] for _ in range(rounds)
            ]
            without, with_report = map(statistics.median, zip(*pairs, strict=True))
            print(f"{kind}, {size:,} tests: {without:.0f} ms without a report, {with_report:.0f} ms with one")
            rounds = 3
        queue.close()
        bench.close()


if __name__ == "__main__":
    prove_releases(map(Path, sys.argv[1:]))
    for sandbox in () if sys.argv[1:] else ("bwrap", "docker"):
        time_reports(sandbox)
