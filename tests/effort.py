"""How much a run tries. CI and `make test-all` are thorough, and `make test` is quick."""

import os

from hypothesis import settings

IN_CI = bool(os.environ.get("CI"))
IS_THOROUGH = IN_CI or bool(os.environ.get("UNI_TEST_SLOW"))


def examples(most, **more):
    """A property test's settings. A quick run tries a quarter of the examples."""
    return settings(max_examples=most if IS_THOROUGH else max(10, most // 4), **more)
