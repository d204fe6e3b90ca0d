"""The operator's repository: its refs and branches, and the only ways in which we add to it."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

from control_plane.errors import GateError
from control_plane.git import packs, reftable
from control_plane.git.door import Completed, Git, GitError, MissingObject
from control_plane.git.location import Location, locate
from control_plane.git.objects import GitObject, header_values
from control_plane.git.store import ObjectStore
from control_plane.git.worktree import FileTooLarge, WorkTree
from control_plane.text import decode, encode

_DURABLE = {"core.fsync": "objects,pack-metadata,reference", "core.fsyncMethod": "fsync"}
_DAMAGE = ("missing", "bad object", "bad tree", "Could not read", "unable to read", "Failed to traverse")
_HELD_LOCK = re.compile(r"Unable to create '(.*\.lock)': File exists")
_NEARBY = 30
Moves = Mapping[str, tuple[str | None, str | None]]
Branch = str | None
"""A branch's short name. None stands for HEAD, whatever that names."""


class RefsLocked(GitError):
    def __init__(self, lock: str | Path) -> None:
        super().__init__(
            "update-ref",
            f"another git holds the lock {lock}.",
            "Let that git finish. If none is running, one was killed there: delete the lock file.",
        )


def branch_ref(branch: Branch) -> str:
    return "HEAD" if branch is None else f"refs/heads/{branch}"


class Repository:
    def __init__(self, location: Location, store: ObjectStore) -> None:
        self.location = location
        self.root, self.git_dir, self.common_dir, self.algorithm, is_bare = location
        self.store = store
        self.files = None if is_bare else WorkTree(self.root)
        # This git reads the operator's config, so it gets only commands that run nothing from there.
        self.git = Git(self.root, {"GIT_DIR": str(self.git_dir)}, _DURABLE)
        self._packs, self._packs_seen = store.objects / "pack", (0, 0)
        stacks = dict.fromkeys(folder / "reftable" for folder in (self.common_dir, self.git_dir))
        self._stacks = [stack for stack in stacks if stack.is_dir()]
        self._named_by_head = lru_cache(maxsize=1)(self._ask_head)
        self._descends = lru_cache(maxsize=256)(self._ask_ancestry)

    def resolve(self, name: str) -> str | None:
        header = self.git.header(name)
        return header[0] if header else None

    def refs(self, pattern: str, field: str = "objectname") -> dict[str, str]:
        """The ref `pattern`, or each one under that folder, with one field. Its object may be missing."""
        done = self.git.attempt("for-each-ref", f"--format=%(refname) %({field})", pattern)
        if done.status or f"broken ref {pattern}" in done.stderr:
            raise GitError("for-each-ref", done.stderr)
        return dict(row.split(" ", 1) for row in decode(done.stdout).split("\n") if row)

    def newest_tag(self, glob: str) -> tuple[str, str] | None:
        """Its name and id. Of two tags from the same second, the higher version is the newer."""
        order = ("--count=1", "--sort=-version:refname", "--sort=-creatordate")
        row = self.git.line(
            "for-each-ref", *order, "--format=%(refname:strip=2) %(objectname)", f"refs/tags/{glob}"
        )
        name, _, oid = row.partition(" ")
        return (name, oid) if row else None

    def current_branch(self) -> Branch:
        """None if HEAD is detached."""
        places = (self.git_dir / "HEAD", self.git_dir / "reftable/tables.list")
        return self._named_by_head(tuple(place.read_bytes() for place in places if place.exists()))

    def _ask_head(self, _stored_as: tuple[bytes, ...]) -> Branch:
        return self.git.line("branch", "--show-current") or None

    def tip(self, branch: Branch) -> str | None:
        return self.resolve(branch_ref(branch))

    def require_tip(self, branch: Branch) -> str:
        if tip := self.tip(branch):
            return tip
        raise GateError(
            f"The branch {branch} has no commit." if branch else "The repository has no commit yet.",
            "Commit a spec and a launcher there first, or correct `branch.name` in the config.",
        )

    def read_file(self, branch: Branch, path: str, limit: int) -> bytes | None:
        """From the checkout, or else from the branch."""
        content = self.files.read(path, limit) if self.files else None
        return self.committed_file(self.tip(branch), path, limit) if content is None else content

    def committed_file(self, commit: str | None, path: str, limit: int) -> bytes | None:
        oid = self.store.file_id_at(self.store.tree_of(commit), path) if commit else None
        if oid and self.store.size_of(oid) > limit:
            raise FileTooLarge(path, limit)
        return self.store.read(oid) if oid else None

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        """Raises GitError when git cannot tell, which must never pass for a no."""
        return self._steps_back(commit, ancestor) is not None or self._descends(ancestor, commit)

    def _steps_back(self, commit: str, ancestor: str) -> int | None:
        """None unless a short, straight line joins them, which is quicker to walk than to ask a new git."""
        with suppress(MissingObject):
            for steps in range(_NEARBY):
                if commit == ancestor:
                    return steps if steps == 0 or self.store.has(ancestor) else None
                if len(parents := header_values(self.store.read(commit), "parent")) != 1:
                    break
                (commit,) = parents
        return None

    def _ask_ancestry(self, ancestor: str, commit: str) -> bool:
        done = self.git.attempt("merge-base", "--is-ancestor", ancestor, commit)
        if done.status in (0, 1) and "error:" not in done.stderr:
            return done.status == 0
        # A commit that was rewritten and pruned is no fault, if the whole history reads well without it.
        if not self.resolve(ancestor) and ancestor not in self.git.line("rev-list", commit):
            return False
        raise GitError("merge-base", done.stderr)

    def commits_between(self, base: str, tip: str) -> int | None:
        if (steps := self._steps_back(tip, base)) is not None:
            return steps
        if not self._descends(base, tip):
            return None
        return int(self.git.line("rev-list", "--count", f"{base}..{tip}"))

    def is_whole(self, commit: str) -> bool:
        """Whether each object is there that `commit` reaches and no branch does."""
        wanted = ("--objects", "--quiet", "--missing=allow-promisor", commit, "--not", "--branches")
        done = self.git.attempt("rev-list", *wanted)
        if done.status and not any(sign in done.stderr for sign in _DAMAGE):
            raise GitError("rev-list", done.stderr)
        return done.status == 0

    def is_partial_clone(self) -> bool:
        return any(self._packs.glob("*.promisor"))

    def add_objects(self, objects: Iterable[GitObject]) -> None:
        """Store them, synced to disk. The caller holds the repository's lock until a ref reaches them."""
        packs.add_pack(self._packs, self.algorithm, objects)

    def roll_up_packs(self) -> None:
        """The caller holds the repository's lock."""
        packs.roll_up(self.store.git_with(_DURABLE), self._packs)

    def let_go_of_old_packs(self) -> bool:
        """A git that stays running keeps deleted packs mapped, and still finds their objects."""
        with suppress(FileNotFoundError):
            status = self._packs.stat()
            if (seen := (status.st_ino, status.st_mtime_ns)) != self._packs_seen:
                self._packs_seen = seen
                for git in (self.git, self.store.git):
                    git.restart()
                return True
        return False

    @retry(
        retry=retry_if_exception_type(RefsLocked),
        stop=stop_after_delay(3),
        wait=wait_exponential(0.02),
        reraise=True,
    )
    def move_refs(self, moves: Moves, reason: str = "uni-gate") -> None:
        """Compare and swap: each ref goes from its old value to its new one. None is absent."""
        absent = "0" * len(self.store.empty_tree)
        commands = "".join(
            f"update {ref} {new or absent} {old or absent}\n" for ref, (old, new) in moves.items()
        )
        if self._stacks:
            done = self._update_reftable(moves, reason, encode(commands))
        else:
            done = self.git.attempt("update-ref", "-m", reason, "--stdin", stdin=encode(commands))
        if done.status == 0:
            return
        if held := _HELD_LOCK.search(done.stderr):
            raise RefsLocked(held[1])
        if self._stacks and "cannot lock references" in done.stderr:
            locks = [stack / reftable.LOCK for stack in self._stacks]
            raise RefsLocked(next(filter(Path.exists, locks), locks[0]))
        raise GitError("update-ref", done.stderr)

    def remove_own_reftable_locks(self) -> None:
        if self._stacks:
            with reftable.sole_writer(self._stacks):
                pass

    def _update_reftable(self, moves: Moves, reason: str, commands: bytes) -> Completed:
        # A linked worktree has a stack of its own, which git locks only to write HEAD's log.
        ours = self._stacks if branch_ref(self.current_branch()) in moves else self._stacks[:1]
        with reftable.sole_writer(self._stacks) as writer:
            try:
                return self.git.update_refs_in_steps(
                    reason, commands, lambda: reftable.note_own_locks(ours), writer
                )
            finally:
                reftable.remove_own_locks(ours)


@contextmanager
def open_repository(folder: Path, scratch: Path | None = None) -> Iterator[Repository]:
    """Open the repository around `folder`. Temporary files go under `scratch`."""
    location = locate(folder)
    with tempfile.TemporaryDirectory(prefix="uni-gate-git-", dir=scratch) as private:
        store = ObjectStore.create(Path(private), location.common_dir / "objects", location.algorithm)
        repository = Repository(location, store)
        with closing(store.git), closing(repository.git):
            yield repository
