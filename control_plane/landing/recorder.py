"""Writing landings down: journal first, then roll forward. Every step may safely be done again."""

from collections.abc import Callable
from contextlib import suppress

from control_plane.errors import GateError
from control_plane.git.repository import Moves, Repository
from control_plane.landing.seal import seal
from control_plane.model import ApprovedChange, Request, now
from control_plane.record.attestation import landing_in
from control_plane.record.files import Record, files_to_write
from control_plane.record.paths import EVIDENCE_REF, LEDGER, tag_ref
from control_plane.record.signing import SigningKey
from control_plane.sandboxes.interface import Run
from control_plane.state.database import Database
from control_plane.state.journal import GATE, Journal, SealedLanding
from control_plane.state.lock import locked
from control_plane.state.requests import Requests

_FILE_CLOCK_LAG = 0.01  # Seconds. The kernel stamps files by a coarser clock.


class CannotLand(GateError):
    """Found before the journal was written, so nothing has landed and nothing will."""


class Recorder:
    def __init__(
        self, repository: Repository, database: Database, key: SigningKey, on_end: Callable[[Request], None]
    ) -> None:
        self._repository, self._database, self._key, self._on_end = repository, database, key, on_end
        self._journal, self._requests = Journal(database), Requests(database)
        self._started_at = now().timestamp()

    def is_journalled(self, request_id: str) -> bool:
        return any(sealed.request_id == request_id for sealed in self._journal.unfinished())

    def finish_unfinished(self) -> None:
        with locked(self._repository.common_dir):
            self._finish_unfinished()

    def record(self, approved: ApprovedChange, run: Run) -> None:
        """Raises CannotLand, or else a fault that a later call may get past."""
        with locked(self._repository.common_dir):
            self._finish_unfinished()
            if self._requests.get(approved.request.id).state != "landing":
                return
            try:
                sealed = self._seal(approved, run)
                record = _record_of(sealed)
                files_to_write(self._repository.files.read, [record])  # Fails now what would fail later.
            except GateError as error:
                raise CannotLand(error.reason, error.how_to_fix) from error
            self._journal.begin(sealed)
            self._roll_forward(sealed, record)

    def _seal(self, approved: ApprovedChange, run: Run) -> SealedLanding:
        repository, change = self._repository, approved.request.change
        if repository.resolve(tag_ref(change.tag)):
            raise GateError(
                f"The tag {change.tag} was made by someone else meanwhile.", "A tag is never moved."
            )
        self._journal.require_last_evidence_in(repository)
        return seal(
            approved,
            run,
            algorithm=repository.algorithm,
            key=self._key,
            previous_evidence=repository.resolve(EVIDENCE_REF),
            ledger=repository.files.read(LEDGER) if change.gate else None,
            when=now(),
        )

    def _finish_unfinished(self) -> None:
        for sealed in self._journal.unfinished():
            record = _record_of(sealed)
            self._remove_own_locks(sealed, record)
            self._roll_forward(sealed, record)

    def _remove_own_locks(self, sealed: SealedLanding, record: Record) -> None:
        """A killed git leaves lock files, each holding the value that it was about to set, or nothing yet."""
        landing = record.landing
        sealed_at = landing.landed_at.timestamp() - _FILE_CLOCK_LAG
        for ref, value in (
            (EVIDENCE_REF, sealed.evidence_commit),
            (tag_ref(landing.tag), landing.tag_object),
        ):
            lock = self._repository.common_dir / f"{ref}.lock"
            with suppress(FileNotFoundError):
                content = lock.read_bytes().strip()
                left_by_last_server = sealed_at <= lock.stat().st_mtime <= self._started_at
                if content == value.encode() or (not content and left_by_last_server):
                    lock.unlink()

    def _roll_forward(self, sealed: SealedLanding, record: Record) -> None:
        repository = self._repository
        moves = self._moves(sealed, record)
        if moves is None:
            reason = "Someone else took the tag or moved the evidence ref before this landing was written."
            self._end(sealed, "error", reason=reason, how_to_fix="A tag is never moved.")
            return
        if moves:
            repository.add_objects(sealed.pack)
            repository.move_refs(moves)
        for path, content in files_to_write(repository.files.read, [record]).items():
            repository.files.write(path, content)
        self._end(sealed, "landed", outcome=sealed.outcome)

    def _moves(self, sealed: SealedLanding, record: Record) -> Moves | None:
        """The ref moves still to make, or None if none was made and none can be."""
        repository, landing = self._repository, record.landing
        evidence, tagged = repository.resolve(EVIDENCE_REF), repository.resolve(tag_ref(landing.tag))
        tag_move: Moves = {} if tagged else {tag_ref(landing.tag): (None, landing.tag_object)}
        if evidence == landing.previous_evidence and tagged in (None, landing.tag_object):
            # The evidence goes first, so that no tag is ever seen without its receipt.
            return {EVIDENCE_REF: (evidence, sealed.evidence_commit), **tag_move}
        return tag_move if evidence and repository.is_ancestor(sealed.evidence_commit, evidence) else None

    def _end(self, sealed: SealedLanding, state: str, **changes: object) -> None:
        with self._database.transaction() as transaction:
            close = self._journal.finish if state == "landed" else self._journal.abandon
            close(transaction, sealed.request_id)
            request = self._requests.get(sealed.request_id)
            request, _ = self._requests.move(transaction, request, state, GATE, state=state, **changes)
        self._on_end(request)


def _record_of(sealed: SealedLanding) -> Record:
    return Record(landing_in(sealed.attestation), sealed.receipt, sealed.attestation)
