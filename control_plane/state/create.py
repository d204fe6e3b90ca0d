"""Making a new state folder."""

from typing import NamedTuple

from control_plane.config.sandbox import SandboxConfig
from control_plane.record.signing import create_key
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder
from control_plane.state.tokens import Tokens
from control_plane.text import canonical_json


class FirstTokens(NamedTuple):
    agent_token: str
    operator_token: str


def create_state(state: StateFolder, sandbox: SandboxConfig) -> FirstTokens:
    state.path.mkdir(parents=True, exist_ok=True)
    state.path.chmod(0o700)
    if not state.config.exists():
        image = f"image = {canonical_json(sandbox.image)}\n" if sandbox.kind == "docker" else ""
        state.config.write_text(
            "# uni-gate's policy for one repository. docs/configuration.md lists every key.\n"
            f'format = 1\n\n[sandbox]\nkind = "{sandbox.kind}"\n{image}'
        )
    create_key(state.signing_key, state.public_key)
    with Database(state.database, create=True) as database:
        tokens = Tokens(database)
        return FirstTokens(tokens.add("agent", "agent"), tokens.add("operator", "operator"))
