"""Adding objects to a repository so that no `git gc` can prune them before a ref holds them.

`git gc --prune=now` removes any loose object that no ref reached when it began, but never a pack with a
`.keep` file. So objects arrive in kept packs, which are later rolled up so that they do not slow git down.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from control_plane.git.door import Git
from control_plane.text import encode

_OURS = "uni-gate"
_MOST_KEPT = 24
_PARTS = (".idx", ".pack", ".rev", ".keep")  # Git finds a pack by its index, so that goes first.


def add_pack(git: Git, pack: bytes) -> None:
    git.run("index-pack", "--stdin", f"--keep={_OURS}", stdin=pack)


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
    aside = folder.with_name(f"{_OURS}-rolling")
    aside.mkdir(exist_ok=True)
    made = git.line("pack-objects", "-q", "--stdin-packs", "--window=0", str(aside / _OURS), stdin=names)
    # A gc copies nothing that a kept pack holds. So while those are there, it must not delete this one.
    roll = folder / f"{_OURS}-{made}.pack"
    roll.with_suffix(".keep").write_text(_OURS)
    for part in (".pack", ".idx"):
        (aside / roll.name).with_suffix(part).replace(roll.with_suffix(part))
    for path in {*kept, *rolled} - {roll}:
        for part in _PARTS:
            path.with_suffix(part).unlink(missing_ok=True)
    (folder / "multi-pack-index").unlink(missing_ok=True)  # A cache, which would name the packs that went.
    roll.with_suffix(".keep").unlink()
    shutil.rmtree(aside)


def _is_ours(keep: Path) -> bool:
    with suppress(FileNotFoundError):
        return keep.read_bytes().strip() == _OURS.encode()
    return False


def _size(path: Path) -> int:
    return path.stat().st_size
