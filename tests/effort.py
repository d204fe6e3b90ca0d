"""How much a run tries. CI and `make test-all` are thorough, and `make test` is quick."""

import os

import pytest
from hypothesis import settings

IN_CI = bool(os.environ.get("CI"))
IS_THOROUGH = IN_CI or bool(os.environ.get("UNI_TEST_SLOW"))
# Most gates are gone before they would use a second spare sandbox.
GATE_SETTINGS = {} if IS_THOROUGH else {"UNI_GATE_SANDBOX__SPARES": "1"}


def examples(most, **more):
    """A property test's settings. A quick run tries a quarter of the examples."""
    return settings(max_examples=most if IS_THOROUGH else max(10, most // 4), **more)


def sampled(cases):
    """Parameters of a costly test, as tuples. A quick run tries every third."""
    return [pytest.param(*case, marks=[pytest.mark.slow] if at % 3 else []) for at, case in enumerate(cases)]
