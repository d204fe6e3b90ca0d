"""Finding the repository that a folder belongs to."""

from pathlib import Path
from typing import NamedTuple

from control_plane.errors import GateError
from control_plane.git.door import Git
from control_plane.text import decode, one_line

OLDEST_GIT = (2, 38)  # for core.fsync and merge-tree --write-tree


class Location(NamedTuple):
    root: Path
    git_dir: Path
    common_dir: Path
    algorithm: str


def locate(folder: Path, allow_bare: bool = False) -> Location:
    """The root of a bare repository is its git directory."""
    if not folder.is_dir():
        raise GateError(f"{folder} is not a folder.", "Give --repo the folder of a git repository.")
    git = Git(folder, {})
    if git.version() < OLDEST_GIT:
        raise GateError(
            f"git {'.'.join(map(str, git.version()))} is too old.",
            f"Install git {'.'.join(map(str, OLDEST_GIT))} or newer.",
        )
    asked = ["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-object-format"]
    done = git.attempt(*asked, "--show-toplevel")
    if done.status and allow_bare:
        done = git.attempt(*asked, "--git-dir")
    if done.status:
        raise GateError(
            f"{folder} is not in a git working tree ({one_line(done.stderr.strip())}).",
            "Run this inside a repository, or pass --repo DIR.",
        )
    git_dir, common_dir, algorithm, root = decode(done.stdout).removesuffix("\n").split("\n")
    return Location(Path(root), Path(git_dir), Path(common_dir), algorithm)
