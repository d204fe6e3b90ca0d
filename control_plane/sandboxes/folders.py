"""The configured folders: where each appears in a sandbox, and what must stay hidden inside it."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from control_plane.config.sandbox import Folder, LauncherConfig
from control_plane.errors import SandboxFault
from control_plane.git.objects import FOLDER, SUBMODULE
from control_plane.git.repository import Repository
from control_plane.sandboxes.tree_date import TreeDate
from control_plane.text import quote_path
from sandbox_worker.messages import WORK

_FIX = "Correct `launcher.read_only` or `launcher.copies` in the config; see docs/launchers.md."
_ORIGINALS = "/uni-gate/copies"


class Mount(NamedTuple):
    source: Path
    target: str


def _absolute(folder: Folder) -> PurePosixPath:
    return PurePosixPath(WORK, folder.target)


class Folders:
    def __init__(self, config: LauncherConfig, repository: Repository, private: Sequence[Path]) -> None:
        self._repository = repository
        self._secret = [path.resolve() for path in (repository.common_dir, *private)]
        self._hidden = [repository.root.resolve(), *self._secret]
        self.copies = {str(_absolute(each)): f"{_ORIGINALS}/{n}" for n, each in enumerate(config.copies)}
        self._wanted = [(each.source, str(_absolute(each))) for each in config.read_only]
        self.read_only = [target for _, target in self._wanted]
        self._wanted += [(each.source, f"{_ORIGINALS}/{n}") for n, each in enumerate(config.copies)]
        targets = map(_absolute, (*config.read_only, *config.copies))
        self.in_tree = [str(path.relative_to(WORK)) for path in targets if path.is_relative_to(WORK)]
        self.tree_date = TreeDate(self._hidden)

    def update_tree_date(self) -> None:
        in_tree = [source for source, target in self._wanted if target.startswith(f"{WORK}/")]
        self.tree_date.keep_after([self._source(source) for source in in_tree])

    def mounts(self) -> list[Mount]:
        """What to mount read-only, outermost first. The worker makes `copies` from some of them."""
        for target in self.copies:
            if not target.startswith((f"{WORK}/", "/tmp/")):
                raise SandboxFault(f"A copy must go in the tree or under /tmp, and {target} does not.", _FIX)
        mounts = [Mount(self._source(source), target) for source, target in self._wanted]
        return sorted(mounts, key=lambda mount: mount.target)

    def identities(self) -> list[tuple[int, int]]:
        """A mount keeps showing a folder that has been replaced, as `npm ci` replaces its own."""
        found = (mount.source.stat() for mount in self.mounts())
        return [(status.st_dev, status.st_ino) for status in found]

    def _source(self, written: Path) -> Path:
        source = (self._repository.root / written.expanduser()).resolve()
        if not source.is_dir():
            raise SandboxFault(f"The configured folder {source} is missing, or is not a folder.", _FIX)
        if source in self._hidden or any(map(source.is_relative_to, self._secret)):
            raise SandboxFault(f"{source} is the checkout or the gate's state, which no launcher sees.", _FIX)
        return source

    def masks(self, mounts: Sequence[Mount]) -> list[str]:
        """The places where `mounts` would show the checkout or the state."""
        shown = {
            PurePosixPath(target, hidden.relative_to(source))
            for source, target in mounts
            for hidden in self._hidden
            if hidden.is_relative_to(source) and hidden.exists()
        }
        return sorted(str(place) for place in shown if shown.isdisjoint(place.parents))

    def check_clear_of(self, tree: str, paths: Sequence[str] = ()) -> None:
        """A folder laid over files of the tree would have the launcher test something else."""
        for target in self.in_tree:
            if clash := next(self._clashes(target, tree, paths), None):
                raise SandboxFault(
                    f"The configured folder {quote_path(target)} collides with {quote_path(clash)}, "
                    "which is part of the tree under test.",
                    _FIX,
                )

    def _clashes(self, target: str, tree: str, paths: Sequence[str]) -> Iterator[str]:
        yield from (path for path in paths if f"{path}/".startswith(f"{target}/"))
        yield from (path for path in paths if target.startswith(f"{path}/"))
        for path in map(str, (target, *PurePosixPath(target).parents[:-1])):
            entry = self._repository.store.entry_at(tree, path)
            if entry and entry.mode != SUBMODULE and (path == target or entry.mode != FOLDER):
                yield path
