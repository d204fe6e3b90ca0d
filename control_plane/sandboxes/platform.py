"""Where sandboxes can run."""

import sys

from control_plane.errors import GateError


def require_linux() -> None:
    if sys.platform != "linux":
        raise GateError(
            "This command runs launchers in a sandbox, and that needs Linux.",
            "Run the gate on a Linux machine, or in Docker with `make up`. `verify` and the commands that "
            "talk to a running gate work here; see docs/platforms.md.",
        )
