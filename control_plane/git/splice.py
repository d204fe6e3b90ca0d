"""A new tree from an old one and a few changed paths, rewriting only the folders above them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from control_plane.git.objects import FOLDER, Entry, GitObject, make_tree

Listing = Mapping[str, Entry]


class PathConflict(Exception):
    """One name would have to be both a file and a folder."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path


class Spliced(NamedTuple):
    tree: str
    objects: list[GitObject]
    folders: dict[str, dict[str, Entry]]
    """The new listing of each folder above a changed path. The root is ""."""


def splice(
    algorithm: str, entries: Callable[[str], Listing], tree: str, changes: Mapping[str, Entry | None]
) -> Spliced:
    """Set each path to its entry, or remove it for None. Folders left empty go too."""
    folders = {"": dict(entries(tree))}
    for path in changes:
        _open_folders_above(path, folders, entries)
    arriving: dict[str, dict[str, Entry]] = {folder: {} for folder in folders}
    for path, entry in changes.items():
        folder, _, name = path.rpartition("/")
        if path not in folders and (old := folders[folder].get(name)) and old.mode == FOLDER:
            raise PathConflict(path)
        folders[folder].pop(name, None)
        if entry:
            arriving[folder][name] = entry
    objects = []
    for path in sorted(folders, key=len, reverse=True):  # Each folder before its parent, the root last.
        listing = folders[path]
        listing.update(arriving[path])
        if listing or not path:
            objects.append(make_tree(algorithm, listing))
        if path:
            folder, _, name = path.rpartition("/")
            occupant = arriving[folder].get(name) or folders[folder].get(name)
            if occupant and occupant.mode != FOLDER:
                if listing:
                    raise PathConflict(path)
            elif listing:
                folders[folder][name] = Entry(FOLDER, objects[-1].oid)
            else:
                folders[folder].pop(name, None)
    return Spliced(objects[-1].oid, objects, folders)


def _open_folders_above(
    path: str, folders: dict[str, dict[str, Entry]], entries: Callable[[str], Listing]
) -> None:
    unopened = []
    while (path := path.rpartition("/")[0]) not in folders:
        unopened.append(path)
    for folder in reversed(unopened):
        parent, _, name = folder.rpartition("/")
        entry = folders[parent].get(name)
        folders[folder] = dict(entries(entry.oid)) if entry and entry.mode == FOLDER else {}
