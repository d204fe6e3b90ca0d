"""What the gate gives its publisher."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from control_plane.config.load import Config
from control_plane.errors import GateError
from control_plane.record.files import whole_ledger
from control_plane.record.verifier import VerifiedEntry
from control_plane.recording.recorder import Recorder


@dataclass(frozen=True)
class PublishedRecord:
    recorder: Recorder
    config: Config

    def is_complete(self) -> bool:
        return self.recorder.has_been_sound

    def entries_after(self, number: int) -> Iterator[tuple[int, VerifiedEntry]]:
        return self.recorder.known.entries_after(number)

    def ledger(self) -> bytes | None:
        try:
            return self.recorder.known.ledger()
        except GateError:  # The rows that people wrote cannot be read, and the chain's still stand.
            return whole_ledger(None, self.recorder.known.gate_moves())

    def gate_facts(self) -> dict[str, Any]:
        return {
            "evidence_head": self.recorder.journal.head(),
            "sandbox": self.config.sandbox.kind,
            "public_key": self.recorder.key.public_pem,
        }
