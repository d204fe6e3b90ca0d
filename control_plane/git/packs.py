"""Adding objects to a repository so that no `git gc` can prune them before a ref holds them.

`git gc --prune=now` removes any loose object that no ref reached when it began, but never a pack with a
`.keep` file. So objects arrive in kept packs, which are later rolled up so that they do not slow git down.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from control_plane.git.door import Git
from control_plane.git.objects import GitObject
from control_plane.git.pack_format import make_indexed_pack
from control_plane.text import encode

_OURS = "uni-gate"
_MOST_KEPT = 24
_PARTS = (".idx", ".pack", ".rev", ".keep")  # Git finds a pack by its index, so that goes first.


def add_pack(folder: Path, algorithm: str, objects: Iterable[GitObject]) -> None:
    pack, index = make_indexed_pack(algorithm, objects)
    path = folder / f"pack-{pack[-hashlib.new(algorithm).digest_size :].hex()}.pack"
    folder.mkdir(exist_ok=True)
    with _aside(folder) as aside:
        for part, content in ((".pack", pack), (".idx", index)):
            with (aside / path.name).with_suffix(part).open("wb") as file:
                # Whoever may read the folder may read these, as in a repository that a group shares.
                os.fchmod(file.fileno(), folder.stat().st_mode & 0o444)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        _bring_in(aside / path.name, path)


@contextmanager
def _aside(folder: Path) -> Iterator[Path]:
    """In the folder of packs, `git prune --expire=now` deletes git's temporary files as they are written."""
    aside = folder.with_name(f"{_OURS}-incoming")
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir()
    try:
        yield aside
    finally:
        shutil.rmtree(aside)


def _bring_in(made: Path, path: Path) -> None:
    path.with_suffix(".keep").write_text(_OURS)
    for part in (".pack", ".idx"):
        made.with_suffix(part).replace(path.with_suffix(part))


def roll_up(git: Git, folder: Path) -> None:
    """The caller holds the repository's lock, so no object in a kept pack still awaits its ref."""
    kept = [path.with_suffix(".pack") for path in folder.glob("*.keep") if _is_ours(path)]
    if len(kept) <= _MOST_KEPT:
        return
    rolled = [path for path in kept if path.with_suffix(".idx").exists()]
    total = sum(map(_size, rolled))
    # Each earlier roll joins only once the smaller ones rival it, so that an object is seldom copied.
    for earlier in sorted(folder.glob(f"{_OURS}-*.pack"), key=_size):
        if _size(earlier) <= 2 * total and not earlier.with_suffix(".keep").exists():
            rolled.append(earlier)
            total += _size(earlier)
    names = encode("".join(f"{path.name}\n" for path in rolled))
    with _aside(folder) as aside:
        (aside / "info").mkdir()
        (aside / "info/alternates").write_text("..\n")
        options = ("-q", "--stdin-packs", "--window=0", str(aside / _OURS))
        made = git.line("pack-objects", *options, stdin=names, env={"GIT_OBJECT_DIRECTORY": str(aside)})
        # A gc copies nothing that a kept pack holds. So while those are there, it must not delete this one.
        roll = folder / f"{_OURS}-{made}.pack"
        _bring_in(aside / roll.name, roll)
    for path in {*kept, *rolled} - {roll}:
        for part in _PARTS:
            path.with_suffix(part).unlink(missing_ok=True)
    (folder / "multi-pack-index").unlink(missing_ok=True)  # A cache, which would name the packs that went.
    roll.with_suffix(".keep").unlink()


def _is_ours(keep: Path) -> bool:
    with suppress(FileNotFoundError):
        return keep.read_bytes().strip() == _OURS.encode()
    return False


def _size(path: Path) -> int:
    return path.stat().st_size
