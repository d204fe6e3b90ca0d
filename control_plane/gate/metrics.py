"""Prometheus metrics. Every label has a fixed set of values."""

from collections.abc import Callable
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.context_managers import Timer

from control_plane.clock import now
from control_plane.gate.events import Decided, Ended, Event, Landed, MergeMoved
from control_plane.state.request import Request, Verdict

_FIELDS = ("diff", "spec_path", "red_launcher_path", "review_verdict_path", "evidence_bundle", "other")
_UNLANDED = ("denied", "expired", "withdrawn", "superseded", "stale", "error")
_MERGE_ENDS = ("merged", "failed", "conflict")
_STAGES = ("check", "decision", "sandbox", "record")
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120, 600, 3600, 86400)


class Metrics:
    def __init__(
        self,
        pending: Callable[[], list[Request]],
        held_up: Callable[[], int],
        queued: Callable[[], int],
        queues_held_up: Callable[[], int],
    ) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._landings = self._counter("landings", "Landings, by verdict.", "verdict", get_args(Verdict))
        self._unlanded = self._counter("unlanded", "Requests that ended without landing.", "state", _UNLANDED)
        self._merges = self._counter("merges", "Changes that left the merge queue.", "state", _MERGE_ENDS)
        self._refusals = self._counter("refusals", "Refused proposals, by argument.", "field", _FIELDS)
        self._decisions = self._counter("decisions", "Operators' decisions.", "decision", ("approve", "deny"))
        self.sandbox_faults = Counter(
            "uni_gate_sandbox_faults", "Runs that the infrastructure failed.", registry=self.registry
        )
        self._seconds = Histogram(
            "uni_gate_stage_seconds", "Time per stage.", ["stage"], buckets=_SECONDS, registry=self.registry
        )
        for stage in _STAGES:
            self._seconds.labels(stage)
        self._gauge("pending_requests", "Requests that wait for a decision.", lambda: len(pending()))
        self._gauge(
            "oldest_pending_age_seconds",
            "How long the oldest of them has waited.",
            lambda: max(((now() - request.created_at).total_seconds() for request in pending()), default=0),
        )
        self._gauge("landings_held_up", "Landings that wait for a disk or a lock.", held_up)
        self._gauge("queued_merges", "Landings that wait to be merged.", queued)
        self._gauge(
            "merges_held_up", "Branches whose merge queue waits for the operator or a fault.", queues_held_up
        )

    def _counter(self, name: str, text: str, label: str, values: tuple[str, ...]) -> Counter:
        counter = Counter(f"uni_gate_{name}", text, [label], registry=self.registry)
        for value in values:
            counter.labels(value)
        return counter

    def _gauge(self, name: str, text: str, read: Callable[[], float]) -> None:
        Gauge(f"uni_gate_{name}", text, registry=self.registry).set_function(read)

    def stage(self, name: str) -> Timer:
        return self._seconds.labels(name).time()

    def count_refusal(self, failed_field: str) -> None:
        field = failed_field.partition(".")[0]
        self._refusals.labels(field if field in _FIELDS else "other").inc()

    def hear(self, event: Event) -> None:
        if isinstance(event, Decided):
            self._decisions.labels("approve" if event.decision.approved else "deny").inc()
            self._seconds.labels("decision").observe(
                (event.decision.at - event.request.created_at).total_seconds()
            )
        if isinstance(event, Landed):
            self._landings.labels(event.outcome.verdict).inc()
        elif isinstance(event, MergeMoved) and event.merge.state in _MERGE_ENDS:
            self._merges.labels(event.merge.state).inc()
        elif isinstance(event, Decided | Ended) and event.request.state in _UNLANDED:
            self._unlanded.labels(event.request.state).inc()
