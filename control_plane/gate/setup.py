"""Making a new gate's state, which takes over whatever record the repository already has."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from securesystemslib.signer import Key

from control_plane.config.branch import BranchConfig
from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.record.signing import SigningKey, create_key, public_key_in
from control_plane.record.verifier import require_consistent
from control_plane.recording.recorder import Recorder
from control_plane.recording.survey import RecordLost, survey
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder
from control_plane.state.tokens import Tokens
from control_plane.text import one_line
from schemas.public_folder import document_path


class NewGate(NamedTuple):
    agent_token: str
    operator_token: str
    unverified_entries: int  # Signed by an earlier gate, whose key was not given.


def with_branch(repository: Repository, state: StateFolder, config: Config, asked: str | None) -> Config:
    """The config with the branch that was asked for, or else the one that it has, or else the current one."""
    if state.config.exists():
        if asked not in (None, config.branch.name):
            raise GateError(
                f"{state.config} is there already, and stays.", "Set `branch.name` in it instead."
            )
        return config
    name = asked or config.branch.name or repository.current_branch()
    try:
        branch = BranchConfig(**(config.branch.model_dump() | {"name": name}))
    except ValueError as error:
        raise GateError(
            f"{one_line(str(name))} cannot be the gate's branch.", "Give --branch a name such as main."
        ) from error
    if name and not repository.tip(name) and (others := repository.refs("refs/heads")):
        names = ", ".join(one_line(ref.removeprefix("refs/heads/")) for ref in list(others)[:5])
        raise GateError(
            f"The repository has no branch {one_line(name)}.", f"Give --branch one that it has: {names}."
        )
    return config.model_copy(update={"branch": branch})


def require_record_to_build_on(repository: Repository, accept_gap: bool) -> None:
    """Before anything is made, so that a refusal leaves nothing behind."""
    found = survey(repository, None)
    if found.lost_names and not accept_gap:
        raise RecordLost(found.lost_names, "init")
    for entry in found.unknown:
        require_consistent(entry)


def create_gate(
    repository: Repository, state: StateFolder, config: Config, keys: Sequence[Key], accept_gap: bool
) -> NewGate:
    """A config or a key that is there already stays."""
    state.path.mkdir(parents=True, exist_ok=True)
    state.path.chmod(0o700)
    if not state.config.exists():
        state.config.write_text(_config_text(config))
    keys = [*keys, *_earlier_keys(state, config)]
    if not state.signing_key.exists():
        create_key(state.signing_key, state.public_key)
    try:
        return _create_database(repository, state, config, keys, accept_gap)
    except BaseException:
        state.database.unlink(missing_ok=True)  # So that `init` can be run again.
        raise


def _create_database(
    repository: Repository, state: StateFolder, config: Config, keys: Sequence[Key], accept_gap: bool
) -> NewGate:
    with Database(state.database, create=True) as database:
        recorder = Recorder(repository, config, database, SigningKey(state.signing_key))
        recorder.mend(keys, inherit=True, accept_gap=accept_gap)
        tokens = Tokens(database)
        inherited = sum(link.standing == "inherited" for link in recorder.journal.links())
        return NewGate(tokens.add("agent", "agent"), tokens.add("operator", "operator"), inherited)


def _earlier_keys(state: StateFolder, config: Config) -> list[Key]:
    """The public key that a gate left in this place, in its state folder or in what it published."""
    keys = []
    with suppress(OSError, ValueError):
        keys.append(public_key_in(state.public_key.read_bytes()))
    with suppress(OSError, ValueError, KeyError):
        audit = state.public_root(config.server.public_root) / document_path("self_audit")
        keys.append(
            public_key_in(json.loads(audit.read_bytes())["result"]["data"]["gate"]["public_key"].encode())
        )
    return keys


def _config_text(config: Config) -> str:
    sandbox = config.sandbox
    sections = {
        "branch": config.branch.model_dump(exclude_defaults=True),
        "record": config.record.model_dump(exclude_defaults=True),
        "sandbox": {"kind": sandbox.kind} | ({"image": sandbox.image} if sandbox.kind == "docker" else {}),
    }
    lines = ["# uni-gate's policy for one repository. docs/configuration.md lists every key.", "format = 1"]
    for name, keys in sections.items():
        if keys:
            lines += [
                "",
                f"[{name}]",
                *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()),
            ]
    return "\n".join(lines) + "\n"
