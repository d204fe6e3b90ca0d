"""Waiting for what no event announces."""

import time


def eventually(condition, seconds=60, longest_pause=0.2):
    """It asks less and less often, since asking takes the cores from what it waits for."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "it never happened"
        time.sleep(min(0.01 + waited / 4, longest_pause))
    return result
