"""The state folder: where it is, and what is in it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from control_plane.errors import GateError
from control_plane.git.location import Location, locate
from control_plane.presence import is_there
from control_plane.text import sha256


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def database(self) -> Path:
        return self.path / "state.sqlite3"

    @property
    def signing_key(self) -> Path:
        return self.path / "signing-key.pem"

    @property
    def public_key(self) -> Path:
        return self.path / "public-key.pem"

    @property
    def address(self) -> Path:
        """Holds the running server's URL, for client commands."""
        return self.path / "address"

    @property
    def scratch(self) -> Path:
        return self.path / "scratch"

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    def public_root(self, configured: str | None) -> Path:
        return self.path / (configured or "public")

    def exists(self) -> bool:
        return is_there(self.database)


def state_folder_of(location: Location) -> StateFolder:
    if chosen := os.environ.get("UNI_GATE_STATE"):
        path = Path(chosen).resolve()
    else:
        # Named after the common git directory, so that linked worktrees share one gate.
        common = location.common_dir
        name = re.sub(r"[^\w.-]+", "-", (common.parent if common.name == ".git" else common).name)[:40]
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").resolve()
        path = home / "uni-gate" / f"{name}-{sha256(bytes(common))[:12]}"
    if path.is_relative_to(location.root):
        raise GateError(
            f"The state folder {path} is inside the repository, where a diff could reach it.",
            "Set UNI_GATE_STATE to a folder outside the repository.",
        )
    return StateFolder(path)


def find_state(folder: Path) -> StateFolder:
    """The state of the repository around `folder`, which `init` must have made."""
    state = state_folder_of(locate(folder))
    if not state.exists():
        raise GateError(
            f"There is no gate in {state.path}.", "Run `uni-gate init`, or set UNI_GATE_STATE to its folder."
        )
    return state
