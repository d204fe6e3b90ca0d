"""The facts of one landing: what its attestation signs, and what its receipt is rendered from."""

from typing import Literal

from pydantic import AwareDatetime

from control_plane.model import Document, Facts, ObjectId, Review, Sha256, Tag, TouchedFile, Verdict
from control_plane.sandboxes.interface import Limit


class Approval(Facts):
    by: str
    at: AwareDatetime
    tree: ObjectId


class RunFacts(Facts):
    command: list[str]
    attempts: int
    exit_code: int | None
    not_started: str | None
    limit_passed: Limit | None
    seconds: float
    stdout_sha256: Sha256
    stderr_sha256: Sha256
    sandbox: dict[str, str]
    limits: dict[str, int | float | str]


class Landing(Facts):
    format: Literal[1]
    request_id: str
    tag: Tag
    base: ObjectId
    commit: ObjectId
    tree: ObjectId
    diff_sha: Sha256
    repairs: list[str]
    files: list[TouchedFile]
    spec: Document
    launcher: Document
    review: Review
    bundle_sha256: Sha256
    proposer: str
    proposed_at: AwareDatetime
    approval: Approval
    run: RunFacts
    verdict: Verdict
    landed_at: AwareDatetime
    gate_row: dict[str, str | int] | None
    previous_evidence: ObjectId | None


class AttestedLanding(Landing):
    """A landing, with the two things that are made from it."""

    tag_object: ObjectId
    receipt_sha256: Sha256
