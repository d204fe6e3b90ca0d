"""Verifying a long chain on all cores. Each entry can be checked by itself."""

import multiprocessing
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from securesystemslib.signer import Key

from control_plane.cli.verify_report import Report
from control_plane.git.repository import open_repository
from control_plane.record.cases import Cases

WORTH_SHARING = 100  # Entries.
_PARTS_PER_CORE = 8


def reports_on(repo: Path, keys: Sequence[Key], commits: Sequence[str]) -> Iterator[Report]:
    """In the order of `commits`."""
    cores = min(os.process_cpu_count() or 1, 1 + len(commits) // WORTH_SHARING)
    size = max(WORTH_SHARING // 2, len(commits) // (cores * _PARTS_PER_CORE))
    parts = (commits[start : start + size] for start in range(0, len(commits), size))
    # A fork has the imports done. It is safe on Linux, since this command has no threads.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    with ProcessPoolExecutor(cores, context) as workers:
        for reports in workers.map(partial(_verify_part, repo, keys), parts):
            yield from reports


def _verify_part(repo: Path, keys: Sequence[Key], commits: Sequence[str]) -> list[Report]:
    with open_repository(repo) as repository:
        return [Report.of(case) for case in map(Cases(repository, keys, None).at, commits)]
