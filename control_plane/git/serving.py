"""Some branches, as git's own `upload-pack` serves them from a git directory that has no other ref."""

import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from control_plane.git.door import Git
from control_plane.git.repository import Repository
from control_plane.git.store import ObjectStore
from control_plane.text import encode


class ServedRefs:
    """Git speaks protocol version 0 here, since version 2 gives any object to whoever knows its id."""

    def __init__(self, repository: Repository, tips: Mapping[str, str], default: str | None) -> None:
        self.store, self.algorithm = repository.store, repository.algorithm
        self.tips, self.default = tips, default
        self.shallow = repository.common_dir / "shallow"
        self._git = repository.git

    def advertisement(self) -> bytes:
        with self._own_git_dir() as git:
            return git.run("upload-pack", "--stateless-rpc", "--advertise-refs", ".")

    def upload(self, request: bytes) -> Iterator[bytes]:
        with self._own_git_dir() as git:
            yield from git.stream("upload-pack", "--stateless-rpc", ".", stdin=request)

    def reached_commits(self, ids: Collection[str]) -> set[str]:
        """Those of `ids` that are commits of a served branch."""
        tips = set(self.tips.values())
        others = {oid for oid in set(ids) - tips if self.store.kind_of(oid) == "commit"}
        if others:
            asked = "".join(f"{name}\n" for name in (*others, *(f"^{tip}" for tip in tips)))
            others -= set(self._git.line("rev-list", "--stdin", stdin=asked.encode()).split())
        return others | tips & set(ids)

    def reaches_objects(self, ids: Collection[str]) -> bool:
        """The walk starts at the tips, and stops as soon as it has met them all."""
        unseen, rest = {oid.encode() for oid in ids}, b""
        if unseen:
            asked = ("--objects", "--in-commit-order", "--no-object-names", "--missing=allow-promisor")
            with closing(self._git.stream("rev-list", *asked, *self.tips.values())) as pieces:
                while unseen and (piece := next(pieces, None)):
                    *listed, rest = (rest + piece).split(b"\n")
                    unseen.difference_update(listed)
        return not unseen

    @contextmanager
    def _own_git_dir(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(dir=self.store.git_dir) as name:
            folder = Path(name)
            git = ObjectStore.create(folder, self.store.objects, self.algorithm).git
            (folder / "HEAD").write_bytes(encode(f"ref: refs/heads/{self.default or 'unused'}\n"))
            (folder / "packed-refs").write_bytes(
                encode("".join(f"{tip} refs/heads/{each}\n" for each, tip in self.tips.items()))
            )
            if self.shallow.exists():
                shutil.copy(self.shallow, folder)
            with (folder / "config").open("a") as config:
                config.write("[uploadpack]\nallowReachableSHA1InWant = true\n")
            yield git
