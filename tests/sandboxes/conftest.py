import os
from contextlib import closing

import pytest

from control_plane.sandboxes.bwrap.runtime import has_overlays
from tests.support.sandboxes import Bench


@pytest.fixture
def bench(tmp_path, kind):
    with closing(Bench(tmp_path, kind)) as bench:
        yield bench


@pytest.fixture
def overlays(kind):
    if kind == "bwrap" and not has_overlays():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("left out: needs bubblewrap 0.11 or newer")
