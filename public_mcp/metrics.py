"""What the public server counts. Every label value is one of our own few names."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        served = Counter("uni_public_requests", "Requests let through.", ["name"], registry=self.registry)
        refused = Counter("uni_public_refusals", "Requests refused.", ["status"], registry=self.registry)
        self._served, self._refused = cache(served.labels), cache(refused.labels)

    def served(self, name: str) -> None:
        self._served(name).inc()

    def refused(self, status: int) -> None:
        self._refused(status).inc()
