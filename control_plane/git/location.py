"""Finding the repository that a folder belongs to."""

from pathlib import Path
from typing import NamedTuple

from control_plane.errors import GateError
from control_plane.git.door import Git
from control_plane.text import decode, one_line

OLDEST_GIT = (2, 38)  # for core.fsync and merge-tree --write-tree


class Location(NamedTuple):
    root: Path  # In a bare repository, the git directory.
    git_dir: Path
    common_dir: Path
    algorithm: str
    is_bare: bool


def locate(folder: Path) -> Location:
    if not folder.is_dir():
        raise GateError(f"{folder} is not a folder.", "Give --repo the folder of a git repository.")
    git = Git(folder, {})
    if git.version() < OLDEST_GIT:
        raise GateError(
            f"git {'.'.join(map(str, git.version()))} is too old.",
            f"Install git {'.'.join(map(str, OLDEST_GIT))} or newer.",
        )
    asked = ["--is-bare-repository", "--git-dir", "--git-common-dir", "--show-object-format"]
    done = git.attempt("rev-parse", "--path-format=absolute", *asked, "--show-toplevel")
    # Git gives the other answers before it finds that a bare repository has no top level.
    answers = decode(done.stdout).removesuffix("\n").split("\n")
    is_bare = answers[0] == "true"
    if done.status and not is_bare:
        raise GateError(
            f"{folder} is not in a checkout or a bare repository ({one_line(done.stderr.strip())}).",
            "Run this inside a repository, or pass --repo DIR.",
        )
    _, git_dir, common_dir, algorithm = answers[:4]
    return Location(
        Path(git_dir if is_bare else answers[4]), Path(git_dir), Path(common_dir), algorithm, is_bare
    )
