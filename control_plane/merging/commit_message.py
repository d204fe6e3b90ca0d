"""A merged change's commit message, in which only the gate can write a trailer."""

import re

from control_plane.checks.titles import Message
from control_plane.record.attestation import Landing
from control_plane.record.format2 import LANDING_TRAILER
from control_plane.text import one_line, quote_path, visible

# Git reads trailers from the last paragraph, or from the one before a divider. Forges search the whole text.
_TRAILER_OR_DIVIDER = re.compile(
    r"^(?=(?:\w+(?:-\w+)+|labteamreview)[ \t]*:|---(?:\s|$)|\S -+ >8|diff -|Index: |From \w{40})",
    re.IGNORECASE | re.MULTILINE,
)


def commit_message(message: Message, landing: Landing, forced_over: str | None) -> str:
    trailers = [f"LabTeamReview: {quote_path(landing.review.path)}", f"{LANDING_TRAILER}: {landing.tag}"]
    if forced_over:
        trailers.append(f"Uni-Forced: the launcher's verdict on the merged tree was {forced_over}")
    description = _TRAILER_OR_DIVIDER.sub("    ", visible(message.description))
    return "\n\n".join(filter(None, [one_line(message.title), description, "\n".join(trailers)])) + "\n"
