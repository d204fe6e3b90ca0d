"""What happens at the gate, as metrics, the webhook, the publisher and waiting calls hear of it."""

from collections.abc import Callable
from dataclasses import dataclass

from control_plane.state.request import Decision, Outcome, Request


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
    """It is still open, with some fact changed."""


@dataclass(frozen=True)
class Landed(Event):
    outcome: Outcome


class Ended(Event):
    """It ended without a landing, and not by a denial."""


Listener = Callable[[Event], None]
