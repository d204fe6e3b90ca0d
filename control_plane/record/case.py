"""What one verification works on, and how a step says that it does not hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from securesystemslib.signer import Key

from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.record.attestation import Facts, Landing, claimed_facts
from control_plane.record.chain import ChainEntry
from control_plane.record.format2 import Merge
from control_plane.record.paths import EVIDENCE_REF
from control_plane.record.verdict import Judgement

Replayer = Callable[[Landing], Judgement]


class Lacking(Exception):
    """What a step needs was not given, which is no failure when all we have is one attestation."""


@dataclass
class Case:
    """One attestation, and as much of its evidence as is at hand."""

    attestation: bytes
    keys: Sequence[Key]
    name: str | None = None
    given_repository: Repository | None = None
    given_entry: ChainEntry | None = None
    row_verdicts: dict[str, list[str]] | None = None
    replayer: Replayer | None = None

    @cached_property
    def facts(self) -> Facts:
        return claimed_facts(self.attestation)

    @property
    def landing(self) -> Landing:
        assert isinstance(self.facts, Landing)
        return self.facts

    @property
    def merge(self) -> Merge:
        assert isinstance(self.facts, Merge)
        return self.facts

    @property
    def repository(self) -> Repository:
        if self.given_repository is None:
            raise Lacking("needs a clone that has the tag")
        return self.given_repository

    @property
    def entry(self) -> ChainEntry:
        if self.given_entry is None:
            raise Lacking(f"needs a clone that has {EVIDENCE_REF}")
        return self.given_entry


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise GateError(f"{what} is {actual}, but should be {expected}.", "Do not trust this entry.")
