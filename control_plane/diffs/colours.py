"""The kind of token that each character belongs to. `lexing.py` does the work, in a process of its own."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_LEXING = [sys.executable, "-P", str(Path(__file__).with_name("lexing.py"))]
_WALL_SECONDS = 10  # The script limits its own CPU time. This is for a machine that gives it none.


def colours_of(sources: Sequence[tuple[str, str]]) -> list[list[str] | None]:
    """For each file name and source. None for an unknown language, or one that was not ready in time."""
    answers = []
    if sources:
        with suppress(subprocess.TimeoutExpired):
            jobs = json.dumps(sources).encode()
            done = subprocess.run(_LEXING, input=jobs, capture_output=True, timeout=_WALL_SECONDS)
            answers = done.stdout.split(b"\n")[:-1]
    found: list[list[str] | None] = [None] * len(sources)
    for number, answer in enumerate(answers):
        colours = [colour for length, colour in json.loads(answer) for _ in range(length)]
        if len(colours) == len(sources[number][1]):
            found[number] = colours
    return found
