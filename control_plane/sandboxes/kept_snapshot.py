"""The note by which the next server finds the snapshot that this one leaves."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from control_plane.sandboxes.worker import worker_source
from control_plane.text import sha256


class KeptSnapshot(BaseModel):
    format: Literal[1] = 1
    worker: str = Field(default_factory=lambda: sha256(worker_source().encode()))
    name: Annotated[str, Field(pattern="^[0-9a-f]+$")]
    tree: str
    date: int
    fingerprint: str


def read_note(path: Path) -> KeptSnapshot | None:
    """None too if another release's worker laid the snapshot out."""
    with suppress(OSError, ValidationError):
        kept = KeptSnapshot.model_validate_json(path.read_bytes())
        if kept.worker == sha256(worker_source().encode()):
            return kept
    return None


def write_note(path: Path, kept: KeptSnapshot) -> None:
    with suppress(OSError):  # Without it, the next server builds a new snapshot.
        path.parent.mkdir(exist_ok=True)
        path.write_text(kept.model_dump_json())
