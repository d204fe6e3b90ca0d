"""Keeping results, and giving them back whole."""

import json
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from control_plane.errors import GateError
from control_plane.record.format2 import Counts, output_names
from control_plane.record.report import Listing, Report, report_facts
from control_plane.runs.runner import Result, SetAside, judge_run
from control_plane.sandboxes.interface import Job, Run
from control_plane.state.runs import KnownRun, RunTable
from control_plane.text import sha256

_DETAILS, _TESTS = "details", "tests"
_BULK = ("stdout", "stderr")
TAIL_BYTES = 4000


class Attempt(NamedTuple):
    """One start of a launcher, as an entry of the record lists it."""

    run: Run
    known: KnownRun
    cause: str | None  # Why it decides nothing. None for the one that does.

    def files(self, number: int | None) -> dict[str, bytes]:
        """What an entry of the record holds of it."""
        stdout, stderr, tests = output_names(number)
        report = self.run.report
        return {stdout: self.run.stdout, stderr: self.run.stderr} | (
            {tests: report.content} if report and report.counts else {}
        )

    def as_signed(self, attempts: int) -> dict[str, Any]:
        run = self.run
        return {
            "command": self.known.command,
            "started_at": self.known.started_at,
            "verdict": judge_run(run, owes_report=self.known.owes_report).verdict,
            "report": report_facts(run.report, self.known.owes_report),
            "attempts": attempts,
            "exit_code": run.exit_code,
            "not_started": run.not_started,
            "limit_passed": run.limit_passed,
            "seconds": round(run.seconds, 3),
            "stdout_sha256": sha256(run.stdout),
            "stderr_sha256": sha256(run.stderr),
            "sandbox": dict(run.sandbox),
            "limits": dict(run.limits),
        }


class RunArchive:
    def __init__(self, table: RunTable) -> None:
        self.table = table
        self.tail = lru_cache(maxsize=512)(self._tail)  # Every list of requests asks for it.

    def keep(self, key: str, job: Job, result: Result, started_at: datetime, payer: str | None) -> KnownRun:
        details, parts = [], dict[str, bytes]()
        for suffix, (run, cause) in [*enumerate(result.earlier, start=1), ("", (result.run, None))]:
            facts = dict(vars(run))
            parts |= {f"{name}{suffix}": facts.pop(name) for name in _BULK}
            if run.report:
                counts, parts[f"{_TESTS}{suffix}"], unreadable = run.report
                facts["report"] = [dict(counts) if counts else None, unreadable]
            details.append((suffix, facts, cause))
        (verdict, why), report = result.judgement, result.run.report
        known = KnownRun(
            key=key,
            tree=job.tree,
            command=list(job.command),
            started_at=started_at,
            verdict=verdict,
            why=why,
            is_rough=result.is_rough,
            seconds=result.run.seconds,
            on_overlay=result.run.on_overlay,
            gave_report=report is not None,
            tests=dict(report.counts) if report and report.counts else None,
        )
        return self.table.add(known, parts | {_DETAILS: json.dumps(details).encode()}, payer)

    def result(self, known: KnownRun) -> Result:
        details = json.loads(self._part(known, _DETAILS))
        *earlier, (last, _) = ((self._run(known, suffix, facts), cause) for suffix, facts, cause in details)
        return Result(last, tuple(SetAside(*each) for each in earlier))

    def _run(self, known: KnownRun, suffix: str, facts: dict[str, Any]) -> Run:
        if facts["report"]:
            counts, unreadable = facts["report"]
            content = self._part(known, f"{_TESTS}{suffix}")
            facts["report"] = Report(Counts(**counts) if counts else None, content, unreadable)
        facts.update({name: self._part(known, f"{name}{suffix}") for name in _BULK})
        return Run(**facts)

    def listing(self, number: int) -> Listing | None:
        """None without a readable report."""
        content = self.table.part(number, _TESTS)
        return Listing.read(content) if content else None

    def paths(self, known: KnownRun) -> set[str]:
        """Those whose bytes the sandbox reported."""
        return set(json.loads(self._part(known, _DETAILS))[-1][1]["files"])

    def attempts(self, known: KnownRun) -> Iterator[Attempt]:
        """Every run of that command on that tree, oldest first. The last is the one that decides."""
        owed = {"owes_report": known.owes_report}
        for each in [*(each.model_copy(update=owed) for each in self.table.before(known)), known]:
            result = self.result(each)
            yield from (Attempt(run, each, cause) for run, cause in result.earlier)
            yield Attempt(
                result.run, each, None if each is known else "overlay" if each.is_rough else "repeated"
            )

    def _tail(self, number: int) -> str:
        return tail_of(*(self.table.part(number, name) or b"" for name in _BULK))

    def _part(self, known: KnownRun, name: str) -> bytes:
        content = self.table.part(known.number, name)
        if content is None:
            raise GateError("The run's output is no longer kept.", "Have it run again.")
        return content


def tail_of(stdout: bytes, stderr: bytes) -> str:
    streams = [stream for stream in (stdout, stderr) if stream]
    return "".join(stream[-TAIL_BYTES // len(streams) :].decode(errors="replace") for stream in streams)
