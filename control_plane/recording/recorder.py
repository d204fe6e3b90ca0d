"""Adding to the record: journal first, then the refs, then the files. Every step may safely be done again."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from securesystemslib.signer import Key

from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.git.checkout import InTheWay
from control_plane.git.checkouts import checkouts_of
from control_plane.git.objects import GitObject
from control_plane.git.pack_format import make_pack, read_pack
from control_plane.git.repository import Repository
from control_plane.record.attestation import Landing
from control_plane.record.format2 import LostEntry, Merge
from control_plane.record.paths import EVIDENCE_REF
from control_plane.record.sealing import Sealed, seal_gap
from control_plane.record.signing import SigningKey
from control_plane.record.verifier import VerifiedEntry
from control_plane.recording.branch_move import BranchMove
from control_plane.recording.checkout_files import checkout_serves, write_files
from control_plane.recording.known import KnownRecord, journal_row, recall
from control_plane.recording.mending import Mended, has_moved_branch, mend
from control_plane.recording.ref_locks import ref_moves, remove_own_locks
from control_plane.recording.survey import RecordLost, survey
from control_plane.recording.tags import delete_broken_tags
from control_plane.state.database import Database
from control_plane.state.journal import Journal
from control_plane.state.lock import locked

_LONGEST_GIT_LOCK = timedelta(seconds=2)  # An empty lock that is older belongs to no living git.
log = logging.getLogger(__name__)


class Recorder:
    """Safe to share between threads, and with other processes on the same repository."""

    def __init__(self, repository: Repository, config: Config, database: Database, key: SigningKey) -> None:
        self.key, self.journal = key, Journal(database)
        self.known = KnownRecord(repository, self.journal, config.branch.name)
        self.has_been_sound = False
        self._repository, self._config = repository, config
        self._unwritten: list[VerifiedEntry] = []
        self._files_trouble: str | None = None
        self._started_at = now()

    def require_sound(self) -> None:
        """Heal the record if it needs that. Raises what only the operator can put right."""
        if not self._is_level():
            with self.turn():
                pass

    @contextmanager
    def turn(self) -> Iterator[str | None]:
        """Hold the repository's lock, with the record sound. Gives the entry that a new one must follow."""
        with locked(self._repository.common_dir):
            if not self._is_level():
                was_interrupted, mended = bool(self.journal.sealed()), self._mend()
                if mended.restored and not was_interrupted:
                    log.warning("record_restored", extra={"facts": {"entries": len(mended.restored)}})
            yield self.journal.head()

    def append(self, sealed: Sealed, tree_objects: Sequence[GitObject] = ()) -> None:
        """During a `turn`. If this raises, the next turn finishes whatever the journal still holds."""
        repository, (entry, objects) = self._repository, sealed
        move = BranchMove(repository, self.known, entry.facts) if isinstance(entry.facts, Merge) else None
        if move:
            move.require_clear_way(objects)
        self.journal.begin(journal_row(entry, "sealed"), make_pack(repository.algorithm, objects), [])
        try:
            repository.add_objects([*tree_objects, *objects])
            (move.make if move else repository.move_refs)(ref_moves(entry))
        except Exception:
            if isinstance(entry.facts, Merge) and not has_moved_branch(repository, entry.facts):
                self.journal.abandon(self.journal.row(entry.commit))
            raise
        self._write_files([entry])
        self.journal.finish(entry.commit)

    def mend(self, keys: Sequence[Key] = (), *, inherit: bool = False, accept_gap: bool = False) -> Mended:
        """Compare every entry and object. `keys` are trusted besides the gate's own."""
        with locked(self._repository.common_dir):
            return self._mend(keys, inherit, accept_gap)

    def writes_files(self) -> bool:
        return self._config.record.files and checkout_serves(self._repository, self._config.branch.name)

    def tidy_up(self) -> None:
        """What a landing need not wait for."""
        repository = self._repository
        if (has_new_packs := repository.let_go_of_old_packs()) or self._unwritten:
            with locked(repository.common_dir):
                self._write_files([])
                if has_new_packs:
                    repository.roll_up_packs()

    def _is_level(self) -> bool:
        head = self._repository.resolve(EVIDENCE_REF)
        return self.has_been_sound and head == self.journal.head() and not self.journal.sealed()

    def _mend(self, keys: Sequence[Key] = (), inherit: bool = False, accept_gap: bool = False) -> Mended:
        repository, keys = self._repository, [self.key.public_key, *keys]
        repository.let_go_of_old_packs()
        if accept_gap:
            self._note_gap(keys, inherit)
        sealed = [recall(row) for row in self.journal.sealed()]
        for entry in sealed:
            remove_own_locks(repository, entry, max(self._started_at, now() - _LONGEST_GIT_LOCK))
            if isinstance(entry.facts, Merge):
                self._finish_merge(entry, entry.facts)
        mended = mend(repository, self.journal, keys, inherit)
        self._write_files(mended.finished)
        self.has_been_sound = True
        return mended

    def _finish_merge(self, entry: VerifiedEntry, merge: Merge) -> None:
        """If the branch cannot move now, mending drops the entry, and the merge is made anew."""
        repository = self._repository
        if (
            repository.tip(merge.branch) == merge.old_tip
            and repository.resolve(EVIDENCE_REF) == merge.previous_evidence
        ):
            with suppress(InTheWay):
                repository.add_objects(read_pack(repository.algorithm, self.journal.objects(entry.commit)))
                BranchMove(repository, self.known, merge).make(ref_moves(entry))
        for checkout in checkouts_of(repository, merge.branch):
            checkout.release_lock()

    def _note_gap(self, keys: Sequence[Key], inherit: bool) -> None:
        repository = self._repository
        with suppress(RecordLost):
            mend(repository, self.journal, keys, inherit)
        found = survey(repository, self.journal)
        if not found.lost_names:
            return
        verdicts = {link.name: self.journal.row(link.commit).verdict for link in found.lost}
        lost = [
            LostEntry.model_validate({"name": name, "verdict": verdicts.get(name)})
            for name in found.lost_names
        ]
        kept = found.links[: len(found.links) - len(found.lost)]
        lost_head, previous = (links[-1].commit if links else None for links in (found.lost, kept))
        entry, objects = seal_gap(repository.algorithm, self.key, lost, lost_head, previous, now())
        pack = make_pack(repository.algorithm, objects)
        self.journal.begin(journal_row(entry, "sealed"), pack, [link.commit for link in found.lost])
        delete_broken_tags(repository)

    def _write_files(self, entries: Sequence[VerifiedEntry]) -> None:
        """A landing ends at the refs, so files that cannot be written now are written when they can be."""
        if self._repository.files is None or not self._config.record.files:
            return
        self._unwritten += [entry for entry in entries if entry.public_files()]
        try:
            if self._unwritten and self.writes_files():
                write_files(self._repository, self._unwritten, self._gate_moves(), overwrite=True)
                self._unwritten, self._files_trouble = [], None
        except (GateError, OSError) as error:
            if self._files_trouble != str(error):
                log.warning("record_files_not_written", extra={"facts": {"reason": str(error)}})
            self._files_trouble = str(error)

    def _gate_moves(self) -> list[VerifiedEntry]:
        """All of them, if an unwritten entry is one. The journal may not yet count the newest."""
        new = {
            each.commit: each
            for each in self._unwritten
            if isinstance(each.facts, Landing) and each.facts.gate_row
        }
        return list(({each.commit: each for each in self.known.gate_moves()} | new).values()) if new else []
