"""The verdict table. A landing and a verification both ask it."""

import re
from typing import NamedTuple

from control_plane.record.format1 import Verdict
from control_plane.record.format2 import ReportFacts
from control_plane.text import counted

_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_CLAIM = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])VERDICT:[^\w\r\n]*([\w/-]*)", re.IGNORECASE)


class Judgement(NamedTuple):
    verdict: Verdict
    why: str


def judge(
    exit_code: int | None, limit_passed: str | None, not_started: str | None, stdout: bytes
) -> Judgement:
    if limit_passed:
        return Judgement("FAIL", f"the launcher passed its {limit_passed} limit")
    if exit_code is None:
        return Judgement("PARTIAL", f"the launcher could not be started: {not_started}")
    if exit_code != 0:
        return Judgement("FAIL", f"the launcher exited with status {exit_code}")
    claims = {claim[1].upper() for claim in _CLAIM.finditer(_COLOUR.sub(b"", stdout))}
    if b"FAIL" in claims:
        return Judgement("FAIL", "the launcher exited with status 0, but printed the verdict FAIL")
    if claims - {b"PASS"}:
        return Judgement(
            "PARTIAL", "the launcher exited with status 0, but printed a verdict other than PASS"
        )
    return Judgement("PASS", "the launcher exited with status 0")


def lowered(judgement: Judgement, report: ReportFacts) -> Judgement:
    """A report can lower a verdict, and never raise it."""
    tests, but = report.tests, "the launcher exited with status 0, but"
    if judgement.verdict != "FAIL" and tests and tests.failed:
        return Judgement("FAIL", f"{but} its report has {counted(tests.failed, 'failed test')}")
    if judgement.verdict != "PASS":
        return judgement
    if report.unreadable:
        return Judgement("PARTIAL", f"{but} its report {report.unreadable}")
    if tests and not tests.passed:
        return Judgement("PARTIAL", f"{but} its report has no passed test")
    if report.owed and not tests:
        return Judgement("PARTIAL", f"{but} wrote no report to $UNI_JUNIT_XML, and owes one")
    return judgement
