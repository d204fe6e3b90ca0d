"""What each fork starts with."""

import gc
import io
import os
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module

# The commands look at the terminal as they load, and a fork never has one.
os.environ["NO_COLOR"] = "1"
with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
    import_module("control_plane.cli.main")

for name in (
    "anyio._backends._asyncio",
    "control_plane.cli.client",
    "control_plane.cli.sandbox_choice",
    "control_plane.gate.examination",
    "control_plane.merging.adopt",
    "control_plane.record.branch",
    "control_plane.recording.sync",
    "control_plane.sandboxes.bwrap.host",
    "control_plane.sandboxes.bwrap.runtime",
    "control_plane.server.serve",
    "httpcore2",
    "uvloop",
):
    import_module(name)
gc.freeze()
