"""A three-way merge of trees, with git's result and without its drivers or hooks."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from control_plane.clock import now
from control_plane.git.door import GitError
from control_plane.git.objects import FOLDER, Entry, GitObject, make_commit, make_tree
from control_plane.git.workbench import Workbench
from control_plane.text import decode

_ATTRIBUTES = ".gitattributes"
_DEEPEST = 100  # Folders. Git merges anything deeper.


class Merged(NamedTuple):
    tree: str
    objects: list[GitObject]  # Those that the merge made.
    conflicts: list[str]  # If there are any, the tree means nothing.


class _BothChanged(Exception):
    pass


def merge_trees(bench: Workbench, base: str, ours: str, theirs: str) -> Merged:
    """`ours` is the branch, whose attributes count."""
    objects: list[GitObject] = []
    try:
        root = _merge_entry(
            bench, Entry(FOLDER, base), Entry(FOLDER, ours), Entry(FOLDER, theirs), objects, 0
        )
    except _BothChanged:
        return _merge_in_git(bench, base, ours, theirs)
    assert root
    return Merged(root.oid, objects, [])


def _merge_entry(
    bench: Workbench,
    base: Entry | None,
    ours: Entry | None,
    theirs: Entry | None,
    made: list[GitObject],
    depth: int,
) -> Entry | None:
    """Where the two sides changed different names, no rename or attribute can matter."""
    if base in (ours, theirs):
        return theirs if base == ours else ours
    before, mine, other = bench.listing(base), bench.listing(ours), bench.listing(theirs)
    if not (before and mine and other) or depth > _DEEPEST:
        raise _BothChanged
    listing = dict(mine)
    for name in {name for name, _ in before.items() ^ other.items()}:
        listing.pop(name, None)
        if entry := _merge_entry(bench, before.get(name), mine.get(name), other.get(name), made, depth + 1):
            listing[name] = entry
    if not listing:
        raise _BothChanged
    made.append(make_tree(bench.algorithm, listing))
    return Entry(FOLDER, made[-1].oid)


def _merge_in_git(bench: Workbench, base: str, ours: str, theirs: str) -> Merged:
    # Stand-in commits pin the merge base, whatever became of the history between.
    root = make_commit(bench.algorithm, base, [], "base\n", now())
    sides = [make_commit(bench.algorithm, tree, [root.oid], "side\n", now()) for tree in (ours, theirs)]
    with bench.for_git([root, *sides]) as store:
        # Git reads a merge's attributes only from a working tree, so it gets one that holds nothing else.
        folder = store.objects.with_name("attributes")
        _write_attributes(
            bench, ours, {*store.changed_paths(base, ours), *store.changed_paths(base, theirs)}, folder
        )
        done = store.git_in(folder).attempt(
            "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *(side.oid for side in sides)
        )
        tree, *conflicts = decode(done.stdout).removesuffix("\0").split("\0")
        if done.status == 1 and tree:
            return Merged(tree, [], conflicts or ["."])
        if done.status:
            raise GitError("merge-tree", done.stderr)
        made = store.ids_between(ours, tree) - store.ids_between(base, theirs)
        return Merged(tree, store.read_objects(made), [])


def _write_attributes(bench: Workbench, tree: str, paths: set[str], root: Path) -> None:
    root.mkdir()
    for folder in {parent for path in paths for parent in PurePosixPath(path).parents}:
        path = folder / _ATTRIBUTES
        if ".." not in path.parts and (content := bench.file_at(tree, str(path))):
            (root / folder).mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
