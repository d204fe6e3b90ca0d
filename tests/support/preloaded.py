"""What each fork starts with. The commands are left out, since they look at the terminal as they load."""

import gc
from importlib import import_module

for name in (
    "control_plane.server.serve",
    "control_plane.gate.examination",
    "control_plane.merging.adopt",
    "control_plane.record.branch",
    "control_plane.recording.sync",
    "control_plane.sandboxes.bwrap.host",
    "control_plane.sandboxes.bwrap.runtime",
    "httpcore2",
    "rich.table",
    "typer",
    "uvloop",
):
    import_module(name)
gc.freeze()
