"""Opening a gate's parts, for the commands that work on its state folder directly."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from control_plane.config.load import Config, load_config
from control_plane.git.repository import Repository, open_repository
from control_plane.record.signing import SigningKey
from control_plane.recording.recorder import Recorder
from control_plane.state.database import Database
from control_plane.state.folder import StateFolder, find_state


class LocalGate(NamedTuple):
    repository: Repository
    state: StateFolder
    config: Config
    database: Database
    recorder: Recorder


@contextmanager
def open_local_gate(folder: Path) -> Iterator[LocalGate]:
    state = find_state(folder)
    config = load_config(state.config)
    with open_repository(folder) as repository, Database(state.database) as database:
        recorder = Recorder(repository, config, database, SigningKey(state.signing_key))
        yield LocalGate(repository, state, config, database, recorder)
