"""`git apply`, in a quarantine."""

from collections.abc import Mapping
from contextlib import suppress

from control_plane.errors import GateError
from control_plane.git.door import GitError
from control_plane.git.index_format import make_index, read_index
from control_plane.git.objects import Entry, GitObject
from control_plane.git.reader import TooManyFolders
from control_plane.git.splice import PathConflict, splice
from control_plane.git.store import ObjectStore

_MOST_FOLDERS = 50_000
_MACHINE_FAULTS = ("unable to write", "unable to create", "No space left", "failed to read", "Out of memory")


def apply_patch(quarantine: ObjectStore, base: str, patch: bytes) -> str:
    """The resulting tree's id. It works on the whole base, with none of the checks' shortcuts."""
    quarantine.git.run("read-tree", base)
    quarantine.git.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
    return quarantine.git.line("write-tree", "--missing-ok")


def plainly_gives(store: ObjectStore, base_tree: str, patch: bytes, tree: str) -> bool:
    """Git sees only the files that differ, so this costs what the patch does. A no may be wrong."""
    with suppress(Rejected, PathConflict, TooManyFolders):
        changes = {path: old for path, old, _ in store.differences(base_tree, tree, _MOST_FOLDERS)}
        before = {path: old for path, old in changes.items() if old}
        after = apply_to_files(store.lasting_quarantine, before, patch)
        spliced = splice(store.algorithm, store.entries, base_tree, dict.fromkeys(changes) | after)
        return after.keys() <= changes.keys() and spliced.tree == tree
    return False


def derive_objects(store: ObjectStore, base_tree: str, patch: bytes, tree: str) -> list[GitObject]:
    """The objects that `tree` has beyond `base_tree`, made again from the patch between them."""
    with store.quarantine() as quarantine:
        if (derived := apply_patch(quarantine, base_tree, patch)) != tree:
            raise GateError(f"The stored diff gives the tree {derived}, not {tree}.", "Propose it again.")
        return quarantine.objects_between(base_tree, tree)


class Rejected(Exception):
    """Git does not take the patch. The message is git's own."""


def apply_to_files(quarantine: ObjectStore, files: Mapping[str, Entry], patch: bytes) -> dict[str, Entry]:
    """What git makes of an index that holds only `files`."""
    quarantine.index.write_bytes(make_index(quarantine.algorithm, files))
    done = quarantine.git.attempt("apply", "--cached", "--whitespace=nowarn", stdin=patch)
    errors = [line for line in done.stderr.split("\n") if line.startswith(("error:", "fatal:"))]
    if done.status < 0 or any(fault in line for line in errors for fault in _MACHINE_FAULTS):
        raise GitError("apply", done.stderr)
    if done.status or errors:
        raise Rejected(errors[0] if errors else done.stderr)
    return read_index(quarantine.algorithm, quarantine.index.read_bytes())
