"""The Python that runs these tests, as folders to lend to a sandbox."""

import sys


def _lent(*folders):
    return [{"source": each, "target": each} for each in {*folders} - {"/usr"}]


PYTHON, PYTHON_AND_PACKAGES = _lent(sys.base_prefix), _lent(sys.base_prefix, sys.prefix)
