"""The only maker of verified entries, which is all that a receipt, a row or a public file is written from."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass

from securesystemslib.signer import Key

from control_plane.errors import GateError
from control_plane.git.door import GitFault
from control_plane.git.repository import Repository
from control_plane.record import steps
from control_plane.record.attestation import Facts, Landing
from control_plane.record.case import Case, expect
from control_plane.record.cases import Cases
from control_plane.record.chain import ChainEntry
from control_plane.record.format1 import ATTESTATION, RECEIPT
from control_plane.record.format2 import Merge
from control_plane.record.paths import EVIDENCE_REF, attestation_path, receipt_path
from control_plane.text import sha256

_BY_THE_VERIFIER = object()


class BadEntry(GateError):
    def __init__(self, name: str, commit: str, place: str, cause: GateError) -> None:
        super().__init__(
            f"The entry for {name} ({commit[:12]}) in {place} does not verify: {cause.reason}",
            cause.how_to_fix,
        )


@dataclass(frozen=True)
class VerifiedEntry:
    commit: str
    facts: Facts
    attestation: bytes
    receipt: bytes
    maker: InitVar[object]

    def __post_init__(self, maker: object) -> None:
        if maker is not _BY_THE_VERIFIER:
            raise TypeError("Only the verifier makes a verified entry.")

    def public_files(self) -> dict[str, bytes]:
        if isinstance(self.facts, Merge):  # A record commit could not hold the entry that signs it.
            return {}
        name = self.facts.name
        return {attestation_path(name): self.attestation, receipt_path(name): self.receipt}


def verify_entry(entry: ChainEntry, keys: Sequence[Key]) -> VerifiedEntry:
    case = _pass_steps(entry, keys)
    return VerifiedEntry(entry.commit, case.facts, case.attestation, entry.file(RECEIPT), _BY_THE_VERIFIER)


def verify_landing(repository: Repository, keys: Sequence[Key], tag: str) -> VerifiedEntry:
    """By every step, those too that compare it with the rest of the repository."""
    case = Cases(repository, keys, None).of_tag(tag)
    *_, last = steps.walk_steps(case)
    if last.status != "ok":
        raise GateError(
            f"{tag} fails verification at the step: {last.step}. Nothing was changed.", last.detail
        )
    if not isinstance(case.facts, Landing):
        raise GateError(f"{tag} is not a landing.", "Give a landing's tag.")
    return VerifiedEntry(
        case.entry.commit, case.facts, case.attestation, case.entry.file(RECEIPT), _BY_THE_VERIFIER
    )


def require_consistent(entry: ChainEntry) -> None:
    """All that can be checked of an entry whose key is not at hand. That does not make it verified."""
    _pass_steps(entry, None)


def _pass_steps(entry: ChainEntry, keys: Sequence[Key] | None) -> Case:
    try:
        case = Case(entry.file(ATTESTATION), keys or (), entry.name, given_entry=entry)
        for step in steps.steps_for(case):
            if step.needs_only_the_entry and not (keys is None and step is steps.SIGNATURE):
                step.check(case)
    except GitFault:
        raise
    except GateError as error:
        raise BadEntry(entry.name, entry.commit, EVIDENCE_REF, error) from error
    return case


def recall_entry(name: str, commit: str, attestation: bytes, receipt: bytes) -> VerifiedEntry:
    """An entry that was verified before it went into the state folder, and is checked here against damage.

    Its signature is not checked again: that folder holds the signing key, which may be a new one by now.
    """
    try:
        case = Case(attestation, (), name)
        steps.statement(case)
        expect("The SHA-256 of its receipt", sha256(receipt), case.facts.receipt_sha256)
    except GateError as error:
        raise BadEntry(name, commit, "the state database", error) from error
    return VerifiedEntry(commit, case.facts, attestation, receipt, _BY_THE_VERIFIER)
