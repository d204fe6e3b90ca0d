"""Making a new gate's state, which takes over whatever record the repository already has."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import ValidationError
from securesystemslib.signer import Key

from control_plane.config.branch import BranchConfig, RecordConfig
from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.gate.readiness import require_files_of
from control_plane.git.repository import Repository
from control_plane.record.files import tracks_record
from control_plane.record.signing import SigningKey, create_key, public_key_in
from control_plane.record.verifier import require_consistent
from control_plane.recording.recorder import Recorder
from control_plane.recording.survey import RecordLost, survey
from control_plane.runs.command import command_for
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder
from control_plane.state.tokens import Tokens
from control_plane.text import one_line, quote_path
from schemas.public_folder import document_path


class NewGate(NamedTuple):
    agent_token: str
    operator_token: str
    unverified_entries: int  # Signed by an earlier gate, whose key was not given.


def with_branch(
    repository: Repository,
    state: StateFolder,
    config: Config,
    name: str | None,
    launcher: str | None = None,
    spec: str | None = None,
) -> Config:
    """The config with what `init` was asked for. The branch's default is the current one."""
    asked = {key: value for key, value in {"name": name, "launcher": launcher, "spec": spec}.items() if value}
    if state.config.exists():
        if not asked.items() <= config.branch.model_dump().items():
            raise GateError(
                f"{state.config} is there already, and stays.", "Set the keys under [branch] in it instead."
            )
        return config
    settings = {"name": repository.current_branch()} | ({"rehearse": True, "merge": True} if launcher else {})
    try:
        branch = BranchConfig.model_validate(settings | config.branch.model_dump(exclude_unset=True) | asked)
    except ValidationError as error:
        problem = error.errors()[0]
        raise GateError(
            f"{one_line(str(problem['input']))} cannot be the branch's {problem['loc'][0]}: "
            f"{problem['msg'].removeprefix('Value error, ')}.",
            "Correct that option.",
        ) from error
    tip = repository.tip(branch.name)
    if branch.name and not tip and (others := repository.refs("refs/heads")):
        names = ", ".join(one_line(ref.removeprefix("refs/heads/")) for ref in list(others)[:5])
        raise GateError(
            f"The repository has no branch {one_line(branch.name)}.",
            f"Give --branch one that it has: {names}.",
        )
    config = config.model_copy(update={"branch": branch})
    if launcher and tip:
        require_files_of(repository, tip)
    require_papers(repository, config)
    if launcher and not tracks_record(repository.store, tip):
        return config.model_copy(update={"record": RecordConfig(files=False)})
    return config


def require_papers(repository: Repository, config: Config) -> None:
    branch = config.branch
    if branch.launcher and branch.name is None:
        raise GateError(
            "`branch.launcher` is set, and no branch is named.", "Set `branch.name`, or give --branch."
        )
    for path in filter(None, (branch.launcher, branch.spec)):
        tree = repository.store.tree_of(repository.require_tip(branch.name))
        if not repository.store.file_id_at(tree, path):
            raise GateError(f"{quote_path(path)} is not a file on {branch.name}.", "Commit it there first.")
        if path == branch.launcher:
            command_for(repository.store, tree, path, config.launcher)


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
