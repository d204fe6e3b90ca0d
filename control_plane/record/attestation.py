"""A landing as an in-toto Statement with the standard test-result predicate."""

import json
from typing import Any

from control_plane.errors import GateError
from control_plane.record.format1 import AttestedLanding
from control_plane.record.signing import payload_of
from control_plane.text import canonical_json, one_line

EXTENSION = "uniLanding"
_RESULTS = {
    "PASS": ("PASSED", "passedTests"),
    "PARTIAL": ("WARNED", "warnedTests"),
    "FAIL": ("FAILED", "failedTests"),
}


def statement_of(landing: AttestedLanding) -> dict[str, Any]:
    result, tests = _RESULTS[landing.verdict]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": landing.tag, "digest": {"gitCommit": landing.commit, "gitTree": landing.tree}}],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": result,
            "configuration": [
                {"name": document.path, "digest": {"sha256": document.sha256}}
                for document in (landing.spec, landing.launcher)
            ],
            tests: [landing.launcher.path],
            EXTENSION: landing.model_dump(mode="json"),
        },
    }


def payload_for(landing: AttestedLanding) -> bytes:
    return canonical_json(statement_of(landing)).encode()


def landing_in(attestation: bytes) -> AttestedLanding:
    """What an attestation says. This does not check who signed it."""
    fix = "If a newer uni-gate wrote it, upgrade. Otherwise do not trust it."
    try:
        statement = json.loads(payload_of(attestation))
        landing = AttestedLanding.model_validate(statement["predicate"][EXTENSION])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        problem = one_line(" ".join(str(error).split())[:200])
        raise GateError(f"The statement is not a landing of format 1: {problem}", fix) from error
    if statement != statement_of(landing):
        raise GateError("The statement's standard fields disagree with its landing.", fix)
    return landing
