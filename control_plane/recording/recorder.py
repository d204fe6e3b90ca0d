"""Adding to the record: journal first, then the refs, then the files. Every step may safely be done again."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from securesystemslib.signer import Key

from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.git.objects import GitObject, make_pack
from control_plane.git.repository import Repository
from control_plane.record.attestation import Facts, Landing
from control_plane.record.format2 import LostEntry
from control_plane.record.paths import EVIDENCE_REF, tag_ref
from control_plane.record.sealing import Sealed, seal_gap
from control_plane.record.signing import SigningKey
from control_plane.record.verifier import VerifiedEntry
from control_plane.recording.checkout_files import checkout_serves, write_files
from control_plane.recording.known import KnownRecord, journal_row, recall
from control_plane.recording.mending import Mended, mend
from control_plane.recording.survey import RecordLost, survey
from control_plane.recording.tags import Restored, delete_broken_tags
from control_plane.state.database import Database
from control_plane.state.journal import Journal
from control_plane.state.lock import locked

_FILE_CLOCK_LAG = 0.01  # Seconds. The kernel stamps files by a coarser clock.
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
        self._started_at = now().timestamp()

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
                self._mend()
            yield self.journal.head()

    def append(self, sealed: Sealed, tree_objects: Sequence[GitObject] = ()) -> None:
        """During a `turn`. If this raises after the journal has the entry, the next turn finishes it."""
        repository, (entry, objects) = self._repository, sealed
        self.journal.begin(journal_row(entry, "sealed"), make_pack(repository.algorithm, objects), [])
        repository.add_objects(make_pack(repository.algorithm, [*tree_objects, *objects]))
        repository.move_refs(_ref_moves(entry))
        self._write_files([entry])
        self.journal.finish(entry.commit)

    def mend(self, keys: Sequence[Key] = (), *, inherit: bool = False, accept_gap: bool = False) -> Mended:
        """Compare every entry and object. `keys` are trusted besides the gate's own."""
        with locked(self._repository.common_dir):
            return self._mend(keys, inherit, accept_gap)

    def write_all_files(self) -> Restored:
        with locked(self._repository.common_dir):
            if not self.writes_files():
                return Restored([], [])
            return write_files(
                self._repository, self.known.entries(), self.known.gate_moves(), overwrite=False
            )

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
            self._remove_own_locks(entry)
        mended = mend(repository, self.journal, keys, inherit)
        if mended.restored and not sealed:
            log.warning("record_restored", extra={"facts": {"entries": len(mended.restored)}})
        standing = {link.commit for link in self.journal.links()} if sealed else set()
        self._write_files([entry for entry in sealed if entry.commit in standing])
        self.has_been_sound = True
        return mended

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
        self._unwritten += entries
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

    def _remove_own_locks(self, entry: VerifiedEntry) -> None:
        """A killed git leaves lock files, each holding the value that it was about to set, or nothing yet."""
        sealed_at = _time_of(entry.facts) - _FILE_CLOCK_LAG
        for ref, (_, value) in _ref_moves(entry).items():
            lock = self._repository.common_dir / f"{ref}.lock"
            with suppress(FileNotFoundError):
                content = lock.read_bytes().strip()
                left_by_last_server = sealed_at <= lock.stat().st_mtime <= self._started_at
                if content == value.encode() or (not content and left_by_last_server):
                    lock.unlink()


def _ref_moves(entry: VerifiedEntry) -> dict[str, tuple[str | None, str]]:
    """The evidence goes first, so that no tag is ever seen without its receipt."""
    facts = entry.facts
    moves = {EVIDENCE_REF: (facts.previous_evidence, entry.commit)}
    return moves | ({tag_ref(facts.tag): (None, facts.tag_object)} if isinstance(facts, Landing) else {})


def _time_of(facts: Facts) -> float:
    return (facts.landed_at if isinstance(facts, Landing) else facts.noted_at).timestamp()
