"""Walking a branch's commits."""

from control_plane.git.repository import Repository


def commits_after(repository: Repository, start: str, tip: str) -> list[str]:
    """Those that `tip` reaches and `start` does not, oldest first."""
    return repository.git.line("rev-list", "--topo-order", "--reverse", tip, f"^{start}").split()


def trailer_values(repository: Repository, key: str, tip: str, start: str | None) -> dict[str, str]:
    """Each value of a trailer since `start`, with the newest commit that has it."""
    asked = [
        "--basic-regexp",
        f"--grep=^{key}: ",
        f"--format=%H %(trailers:key={key},valueonly,separator=%x20)",
    ]
    rows = repository.git.line(
        "rev-list", "--reverse", "--no-commit-header", *asked, tip, *([f"^{start}"] if start else [])
    )
    return {
        value: commit
        for commit, *values in map(str.split, filter(None, rows.split("\n")))
        for value in values
    }
