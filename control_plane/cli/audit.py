"""`audit`."""

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import print_json
lazy from control_plane.state.audit import read_audit
lazy from control_plane.state.database import Database
lazy from control_plane.state.folder import find_state


def audit(repo: Repo = HERE, _as_json: Json = False) -> None:
    """Export the audit log as NDJSON, checking its hash chain."""
    with Database(find_state(repo).database) as database:
        for row in read_audit(database):
            print_json(row, indent=None)
