"""Restoring the evidence ref, the journal, the tags and the checkout's files, each from what is left."""

from collections.abc import Sequence
from typing import NamedTuple

from securesystemslib.signer import Key

from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.record.chain import FETCH_HINT, whole_chain
from control_plane.record.files import landings_in
from control_plane.record.paths import EVIDENCE_REF, TAG_PREFIX, tag_ref
from control_plane.record.verifier import verify_entry
from control_plane.recording.checkout_files import write_files
from control_plane.recording.recorder import Recorder
from control_plane.recording.tags import Restored, restore_tags
from control_plane.state.lock import locked


class Synced(NamedTuple):
    restored: list[str]
    differing: list[str]  # There but not as signed. They are left alone, for a person to look at.
    taken_in: list[str]  # The entries that the gate's state lacked, or could not verify before.


def sync_gate(repository: Repository, recorder: Recorder, keys: Sequence[Key], accept_gap: bool) -> Synced:
    # Released gates could be set up on another key's chain, and then had nothing in their journal.
    inherit = accept_gap and not recorder.journal.links()
    mended = recorder.mend(keys, inherit=inherit, accept_gap=accept_gap)
    with locked(repository.common_dir):
        known, files = recorder.known.entries(), Restored([], [])
        tags = restore_tags(repository, known)
        if recorder.writes_files():
            files = write_files(repository, known, recorder.known.gate_moves(), overwrite=False)
    entries = [f"{name} in {EVIDENCE_REF}" for name in mended.restored]
    return Synced(entries + tags.restored + files.restored, tags.differing + files.differing, mended.taken_in)


def sync_clone(repository: Repository, keys: Sequence[Key]) -> Synced:
    """In a clone that has no gate of its own."""
    with locked(repository.common_dir):
        entries = [verify_entry(entry, keys) for entry in whole_chain(repository)]
        if not entries and repository.refs(tag_ref(TAG_PREFIX)):
            raise GateError(f"There are landings' tags here, but no {EVIDENCE_REF}.", FETCH_HINT)
        tags, files = restore_tags(repository, entries), Restored([], [])
        if repository.files:
            gate_moves = [
                each for each in entries if any(landing.gate_row for landing in landings_in([each]))
            ]
            files = write_files(repository, entries, gate_moves, overwrite=False)
    return Synced(tags.restored + files.restored, tags.differing + files.differing, [])
