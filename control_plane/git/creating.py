"""Making a new repository."""

from pathlib import Path

from control_plane.git.door import Git


def commit_as_new_repository(root: Path, author: str, email: str, message: str) -> None:
    git = Git(root, {}, {"user.name": author, "user.email": email})
    git.run("init", "-q", "-b", "main")
    git.run("add", ".")
    git.run("commit", "-q", "-m", message)
