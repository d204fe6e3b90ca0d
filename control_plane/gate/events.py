"""What happens at the gate, as metrics, the webhook, the publisher and waiting calls hear of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from control_plane.state.request import Decision, MergeStatus, Outcome, Request


@dataclass(frozen=True)
class Event:
    request: Request  # As it stands afterwards.
    audit_id: str


class Filed(Event):
    """It is pending."""


@dataclass(frozen=True)
class Decided(Event):
    decision: Decision


class Progressed(Event):
    """Some fact has changed, and its state has not."""


@dataclass(frozen=True)
class Landed(Event):
    outcome: Outcome


@dataclass(frozen=True)
class MergeMoved(Event):
    merge: MergeStatus


class Ended(Event):
    """It ended without a landing, and not by a denial."""


class Handled(NamedTuple):
    """What became of a call."""

    request: Request
    audit_id: str | None = None  # None if nothing was written.

    @classmethod
    def by(cls, event: Event) -> Handled:
        return cls(event.request, event.audit_id)


Listener = Callable[[Event], None]
