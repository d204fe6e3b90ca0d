from contextlib import closing

import pytest

from tests.support.sandboxes import Bench


@pytest.fixture
def bench(tmp_path, kind):
    with closing(Bench(tmp_path, kind)) as bench:
        yield bench
