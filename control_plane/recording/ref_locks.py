"""The refs that an entry moves, and the locks that a killed git leaves on them."""

from contextlib import suppress
from datetime import datetime

from control_plane.git.repository import Repository, branch_ref
from control_plane.record.attestation import Facts, Landing
from control_plane.record.format2 import Gap, Merge
from control_plane.record.paths import EVIDENCE_REF, tag_ref
from control_plane.record.verifier import VerifiedEntry

_FILE_CLOCK_LAG = 0.01  # Seconds. The kernel stamps files by a coarser clock.


def ref_moves(entry: VerifiedEntry) -> dict[str, tuple[str | None, str]]:
    """In this order a kill leaves no tag without its evidence, and no signed merge without its move."""
    facts = entry.facts
    evidence = {EVIDENCE_REF: (facts.previous_evidence, entry.commit)}
    if isinstance(facts, Merge):
        return {branch_ref(facts.branch): (facts.old_tip, facts.new_tip), **evidence}
    return evidence | ({tag_ref(facts.tag): (None, facts.tag_object)} if isinstance(facts, Landing) else {})


def remove_own_locks(repository: Repository, entry: VerifiedEntry, dead_since: datetime) -> None:
    """Each holds the value that git was about to set, or nothing yet. Whoever sealed `entry` has stopped."""
    repository.remove_own_reftable_locks()
    sealed_at = _time_of(entry.facts).timestamp() - _FILE_CLOCK_LAG
    values = {ref: value for ref, (_, value) in ref_moves(entry).items()}
    if isinstance(entry.facts, Merge):
        values.setdefault("HEAD", entry.facts.new_tip)  # Git locks it to write its log.
    for ref, value in values.items():
        lock = (repository.git_dir if ref == "HEAD" else repository.common_dir) / f"{ref}.lock"
        with suppress(FileNotFoundError, NotADirectoryError):  # With reftable, refs/heads is a file.
            content = lock.read_bytes().strip()
            is_of_that_time = sealed_at <= lock.stat().st_mtime <= dead_since.timestamp()
            if content == value.encode() or (not content and is_of_that_time):
                lock.unlink()


def _time_of(facts: Facts) -> datetime:
    if isinstance(facts, Gap):
        return facts.noted_at
    return facts.merged_at if isinstance(facts, Merge) else facts.landed_at
