"""The operator's repository: its refs, and the only ways in which we add to it."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_exponential

from control_plane.errors import GateError
from control_plane.git.door import Git
from control_plane.git.location import Location, locate
from control_plane.git.objects import pack_count
from control_plane.git.store import ObjectStore
from control_plane.git.worktree import WorkTree

_DURABLE = {"core.fsync": "objects,pack-metadata,reference", "core.fsyncMethod": "fsync"}
Moves = dict[str, tuple[str | None, str]]
_UNPACK_LIMIT = 100  # Git's own threshold between loose objects and a pack.


class Repository:
    def __init__(self, location: Location, store: ObjectStore) -> None:
        self.location = location
        self.root, self.git_dir, self.common_dir, self.algorithm = location
        self.store = store
        self.files = WorkTree(self.root)
        # This git reads the operator's config, so it gets only commands that run nothing from there.
        self.git = Git(self.root, {"GIT_DIR": str(self.git_dir)}, _DURABLE)

    def resolve(self, name: str) -> str | None:
        header = self.git.header(name)
        return header[0] if header else None

    def head(self) -> str:
        head = self.resolve("HEAD")
        if head is None:
            raise GateError("The repository has no commit yet.", "Commit a spec and a launcher first.")
        return head

    def refs(self, prefix: str) -> dict[str, str]:
        """Each ref under the folder `prefix`, with the id that it points at."""
        rows = self.git.line("for-each-ref", "--format=%(refname) %(objectname)", prefix).split("\n")
        return dict(row.split(" ") for row in rows if row)

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        return (
            ancestor == commit
            or self.git.attempt("merge-base", "--is-ancestor", ancestor, commit).status == 0
        )

    def commits_between(self, base: str, head: str) -> int | None:
        if base == head:
            return 0
        if not self.is_ancestor(base, head):
            return None
        return int(self.git.line("rev-list", "--count", f"{base}..{head}"))

    def add_objects(self, pack: bytes) -> None:
        """Store a pack's objects and sync them to disk."""
        few = pack_count(pack) < _UNPACK_LIMIT
        self.git.run(*(("unpack-objects", "-q") if few else ("index-pack", "--stdin")), stdin=pack)

    @retry(
        retry=retry_if_exception_message(match=r".*\.lock': File exists"),
        stop=stop_after_delay(3),
        wait=wait_exponential(0.02),
        reraise=True,
    )
    def move_refs(self, moves: Moves, reason: str = "uni-gate") -> None:
        """Compare and swap: each ref goes from its old value (None: absent) to its new one."""
        commands = "".join(
            f"update {ref} {new} {old or '0' * len(new)}\n" for ref, (old, new) in moves.items()
        )
        self.git.run("update-ref", "-m", reason, "--stdin", stdin=commands.encode())


@contextmanager
def open_repository(
    folder: Path, scratch: Path | None = None, allow_bare: bool = False
) -> Iterator[Repository]:
    """Open the repository around `folder`. Temporary files go under `scratch`."""
    location = locate(folder, allow_bare)
    with tempfile.TemporaryDirectory(prefix="uni-gate-git-", dir=scratch) as private:
        store = ObjectStore.create(Path(private), location.common_dir / "objects", location.algorithm)
        repository = Repository(location, store)
        with closing(store.git), closing(repository.git):
            yield repository
