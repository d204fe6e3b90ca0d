"""An entry's facts as an in-toto Statement. A landing has the standard test-result predicate."""

import json
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from control_plane.errors import GateError
from control_plane.record.format1 import PATCH, RECEIPT, LandingV1
from control_plane.record.format2 import Gap, LandingV2, Merge
from control_plane.record.signing import payload_of
from control_plane.text import canonical_json, one_line

Landing = LandingV1 | LandingV2
Facts = Landing | Merge | Gap
"""What one entry of the chain says."""

_LANDING, _MERGE, _GAP = "uniLanding", "uniMerge", "uniGap"
READERS: dict[str, TypeAdapter[Any]] = {
    _LANDING: TypeAdapter(Annotated[Landing, Field(discriminator="format")]),
    _MERGE: TypeAdapter(Merge),
    _GAP: TypeAdapter(Gap),
}
_RESULTS = {
    "PASS": ("PASSED", "passedTests"),
    "PARTIAL": ("WARNED", "warnedTests"),
    "FAIL": ("FAILED", "failedTests"),
}


def _statement(facts: Facts, as_signed: object) -> dict[str, Any]:
    """The standard fields that follow from `facts`, around their signed form."""
    if isinstance(facts, Gap):
        digest, kind = {"sha256": facts.receipt_sha256}, "https://uni-lab/attestation/gap/v1"
        predicate = {_GAP: as_signed}
    elif isinstance(facts, Merge):
        digest, kind = {"gitCommit": facts.new_tip}, "https://uni-lab/attestation/merge/v1"
        predicate = {_MERGE: as_signed}
    else:
        digest = {"gitCommit": facts.commit, "gitTree": facts.tree}
        kind, (result, tests) = "https://in-toto.io/attestation/test-result/v0.1", _RESULTS[facts.verdict]
        papers = [
            {"name": each.path, "digest": {"sha256": each.sha256}} for each in (facts.spec, facts.launcher)
        ]
        predicate = {
            "result": result,
            "configuration": papers,
            tests: [facts.launcher.path],
            _LANDING: as_signed,
        }
    subjects = [{"name": facts.name, "digest": digest}]
    if isinstance(facts, LandingV2 | Merge):  # Tools such as cosign match only a file's SHA-256.
        hashes = facts.entry_hashes()
        subjects += [
            {"name": name, "digest": {"sha256": hashes[name]}} for name in (RECEIPT, PATCH) if name in hashes
        ]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subjects,
        "predicateType": kind,
        "predicate": predicate,
    }


def payload_for(facts: Facts) -> bytes:
    return canonical_json(_statement(facts, facts.model_dump(mode="json"))).encode()


def claimed_facts(attestation: bytes) -> Facts:
    """What an attestation says, read by the rules of its own format. Anyone may have signed it."""
    fix = "If a newer uni-gate wrote it, upgrade. Otherwise do not trust it."
    try:
        statement = json.loads(payload_of(attestation))
        (kind,) = READERS.keys() & statement["predicate"]
        as_signed = statement["predicate"][kind]
        facts: Facts = READERS[kind].validate_json(json.dumps(as_signed), strict=True)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        problem = one_line(" ".join(str(error).split())[:200])
        raise GateError(f"The statement is in no format that this release knows: {problem}", fix) from error
    if statement != _statement(facts, as_signed):
        raise GateError("The statement's standard fields disagree with its own facts.", fix)
    return facts
