"""Making trees in a quarantine: a three-way merge, and files laid over a tree."""

from collections.abc import Mapping

from control_plane.clock import now
from control_plane.errors import GateError
from control_plane.git.door import GitError
from control_plane.git.objects import Entry, index_rows, make_commit, make_pack
from control_plane.git.store import ObjectStore
from control_plane.text import decode, quote_path


def merge_trees(store: ObjectStore, base: str, ours: str, theirs: str) -> str:
    # Stand-in commits pin the merge base, whatever became of the history between.
    root = make_commit(store.algorithm, base, [], "base\n", now())
    sides = [make_commit(store.algorithm, tree, [root.oid], "side\n", now()) for tree in (ours, theirs)]
    store.git.run("unpack-objects", "-q", stdin=make_pack(store.algorithm, [root, *sides]))
    done = store.git.attempt(
        "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *(side.oid for side in sides)
    )
    tree, *conflicts = decode(done.stdout).removesuffix("\0").split("\0")
    if done.status == 1 and tree:
        raise GateError(
            f"The change conflicts with HEAD in {', '.join(map(quote_path, conflicts[:10]))}.",
            "Nothing was changed. Have it proposed again on HEAD.",
        )
    if done.status:
        raise GitError("merge-tree", done.stderr)
    return tree


def with_files(store: ObjectStore, tree: str, entries: Mapping[str, Entry]) -> str:
    store.git.run("read-tree", tree)
    store.git.run("update-index", "-z", "--index-info", stdin=index_rows(entries))
    return store.git.line("write-tree")
