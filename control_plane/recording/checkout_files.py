"""The record's files in a checkout. They are views, which can always be made again."""

import re
from collections.abc import Sequence

from control_plane.git.repository import Branch, Repository
from control_plane.git.worktree import WorkTree
from control_plane.record.files import files_to_write, tracks_record
from control_plane.record.paths import DEPLOYED_STATE, GATE_LOG, LEDGER, RECEIPT_PREFIX, RECEIPTS
from control_plane.record.verifier import VerifiedEntry
from control_plane.recording.tags import Restored

_EXCLUDE = "info/exclude"
_BEGIN, _END = "# uni-gate writes these files.", "# End of uni-gate's files."
_PATTERNS = (f"{RECEIPTS}/{RECEIPT_PREFIX}*", DEPLOYED_STATE, LEDGER, GATE_LOG)
_BLOCK = "".join(f"{line}\n" for line in (_BEGIN, *(f"/{each}" for each in _PATTERNS), _END)).encode()
_ANY_BLOCK = re.compile(rf"{re.escape(_BEGIN)}.*?{re.escape(_END)}\r?\n?".encode(), re.DOTALL)


def checkout_serves(repository: Repository, branch: Branch) -> bool:
    """Whether the checkout's copies stand for the branch's. Another branch may track copies of its own."""
    if repository.files is None:
        return False
    return branch in (None, repository.current_branch()) or not any(
        tracks_record(repository.store, repository.tip(each)) for each in (None, branch)
    )


def write_files(
    repository: Repository,
    entries: Sequence[VerifiedEntry],
    gate_moves: Sequence[VerifiedEntry],
    overwrite: bool,
) -> Restored:
    """The caller holds the repository's lock. Without `overwrite`, a receipt that differs is left alone."""
    files, head, result = repository.files, repository.tip(None), Restored([], [])
    assert files
    wanted = files_to_write(files.read, entries, gate_moves)
    is_tracked = tracks_record(repository.store, head)
    if entries:
        _exclude(repository, not is_tracked)
    if head and not is_tracked and repository.store.entry_at(repository.store.tree_of(head), GATE_LOG):
        wanted.pop(GATE_LOG, None)  # Nobody would commit it, so it would leave the checkout dirty.
    own = {path for entry in entries for path in entry.public_files()}
    for path, content in wanted.items():
        if path in own and not overwrite and files.status(path):
            result.differing.append(path)
        else:
            files.write(path, content)
            result.restored.append(path)
    return result


def _exclude(repository: Repository, wanted: bool) -> None:
    git_files = WorkTree(repository.common_dir)
    before = git_files.read(_EXCLUDE) or b""
    if wanted and _BLOCK in before:
        return
    after = _ANY_BLOCK.sub(b"", before)
    if wanted:
        after += (b"\n" if after[-1:] not in (b"", b"\n") else b"") + _BLOCK
    if after != before:
        git_files.write(_EXCLUDE, after)
