"""Signing an entry's facts, and making its git objects, before anything is written."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from control_plane.git.objects import GitObject
from control_plane.record.attestation import Facts, payload_for
from control_plane.record.chain import entry_objects
from control_plane.record.format1 import ATTESTATION, RECEIPT
from control_plane.record.format2 import GAP_PREFIX, Gap, LostEntry
from control_plane.record.receipt import render_gap
from control_plane.record.signing import SigningKey
from control_plane.record.verifier import VerifiedEntry, recall_entry
from control_plane.text import sha256


class Sealed(NamedTuple):
    entry: VerifiedEntry
    objects: list[GitObject]  # The entry's own. Those of a landed tree follow from its patch.


def seal_entry(
    algorithm: str,
    key: SigningKey,
    facts: Facts,
    files: Mapping[str, bytes],
    when: datetime,
    more_objects: Sequence[GitObject] = (),
) -> Sealed:
    attestation = key.sign(payload_for(facts))
    objects = entry_objects(algorithm, facts, {**files, ATTESTATION: attestation}, when)
    entry = recall_entry(facts.name, objects[-1].oid, attestation, files[RECEIPT])
    return Sealed(entry, [*more_objects, *objects])


def seal_gap(
    algorithm: str,
    key: SigningKey,
    lost: list[LostEntry],
    lost_head: str | None,
    previous: str | None,
    when: datetime,
) -> Sealed:
    name = f"{GAP_PREFIX}/{when:%Y-%m-%d}/{sha256(repr((lost, previous)).encode())[:8]}"
    note = render_gap(name, lost)
    gap = Gap(
        format=2,
        name=name,
        noted_at=when,
        lost=lost,
        lost_head=lost_head,
        previous_evidence=previous,
        receipt_sha256=sha256(note),
    )
    return seal_entry(algorithm, key, gap, {RECEIPT: note}, when)
