"""A launcher's report of its tests, as the gate keeps it. These are its own words, and not trusted."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from control_plane.record.format1 import LandingV1
from control_plane.record.format2 import Counts, LandingV2, ReportFacts
from control_plane.record.json_files import read_json
from control_plane.text import sha256

REPORT_VARIABLE = "UNI_JUNIT_XML"


class Listing(BaseModel):
    """Each test by its outcome."""

    failed: dict[str, str]  # With its message.
    skipped: list[str]
    passed: list[str]

    @classmethod
    def read(cls, content: bytes) -> Listing:
        return read_json(cls, content, "The list of a run's tests")

    @property
    def counts(self) -> Counts:
        return Counts(passed=len(self.passed), failed=len(self.failed), skipped=len(self.skipped))


class Report(NamedTuple):
    counts: Counts | None
    content: bytes = b""  # A `Listing`, as JSON.
    unreadable: str | None = None  # Why there are no counts. It is public.

    @classmethod
    def of(cls, failed: Mapping[str, str], skipped: Sequence[str], passed: Sequence[str]) -> Report:
        content = json.dumps({"failed": failed, "skipped": skipped, "passed": passed}, indent=0).encode()
        return cls(Counts(passed=len(passed), failed=len(failed), skipped=len(skipped)), content)


def report_facts(report: Report | None, owed: bool) -> ReportFacts:
    counts, content, unreadable = report or Report(None)
    return ReportFacts(
        owed=owed, tests=counts, sha256=sha256(content) if counts else None, unreadable=unreadable
    )


def names_the_report(launcher: bytes | None) -> bool:
    return REPORT_VARIABLE.encode() in (launcher or b"")


def report_of(landing: LandingV1 | LandingV2) -> ReportFacts:
    """Format 1 knew no reports."""
    return landing.report if isinstance(landing, LandingV2) else report_facts(None, owed=False)
