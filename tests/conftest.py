"""Decides which tests this machine can run, and says which it left out."""

import gc
import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from functools import cache, partial

import pytest
from hypothesis import HealthCheck, settings

from tests.effort import GATE_SETTINGS, IN_CI, IS_THOROUGH, examples

settings.register_profile(
    "seeded",
    examples(100),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.support")

LEFT_OUT = "left out: "


@cache
def engine_answers():
    """In another process, since a failed attempt leaves the SDK's socket open, which is an error here."""
    ping = "import docker; docker.from_env(timeout=30).ping()"
    return subprocess.run([sys.executable, "-c", ping], capture_output=True).returncode == 0


def missing_for(item):
    if item.get_closest_marker("docker") and not engine_answers():
        return "a Docker engine"
    if item.get_closest_marker("kubernetes") and not os.environ.get("UNI_TEST_KUBECONFIG"):
        return "a Kubernetes cluster (UNI_TEST_KUBECONFIG)"
    if item.get_closest_marker("root") and os.geteuid() != 0:
        return "root"
    for marker in item.iter_markers("given"):
        if not os.environ.get(marker.args[0]):
            return f"{marker.args[0]}, as .ci/run sets it"
    programs = [name for marker in item.iter_markers("needs") for name in marker.args]
    return next((name for name in programs if not shutil.which(name)), None)


def is_slow(item):
    """So is each case after the first, if each starts a gate of its own."""
    is_later_case = hasattr(item, "callspec") and any(item.callspec.indices.values())
    return bool(item.get_closest_marker("slow")) or (is_later_case and "open_gate" in item.fixturenames)


def pytest_collection_finish():
    from tests.support import forks

    forks.allow()
    gc.set_threshold(50_000)  # Or the collector walks every module and test again and again.


def pytest_runtest_setup(item):
    if missing := missing_for(item):
        if IN_CI:
            pytest.fail(f"CI must provide {missing}", pytrace=False)
        pytest.skip(f"{LEFT_OUT}needs {missing}")
    if is_slow(item) and not IS_THOROUGH:
        pytest.skip(f"{LEFT_OUT}slow, so it runs only in `make test-all`")


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    counts = Counter((report.longrepr[2].split(LEFT_OUT)[-1], report.location[0]) for report in skipped)
    if counts:
        terminalreporter.section("tests left out")
    for (why, file), count in sorted(counts.items()):
        terminalreporter.line(f"{count:4} in {file}: {why}")


@pytest.fixture
def open_gate(tmp_path):
    """Starts a live gate with the given files and options, and stops it afterwards."""
    from tests.support.gate import running_gate

    def start(files=None, env=None, **options):
        return stack.enter_context(running_gate(tmp_path, files, env=GATE_SETTINGS | (env or {}), **options))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def open_flow(open_gate):
    """The same, as `init --launcher` sets it up."""
    from tests.support.flow import FlowGate

    return partial(open_gate, kind=FlowGate)


@pytest.fixture
def overlays(kind):
    from control_plane.sandboxes.bwrap.runtime import has_overlays

    if kind == "bwrap" and not has_overlays():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("left out: needs bubblewrap 0.11 or newer")
