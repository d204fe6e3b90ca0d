"""What both servers take from a call's arguments."""

from collections.abc import Mapping
from typing import Any

# Gemini CLI adds this to every tool's schema, to order its own calls, and then sends it on.
_FOR_THE_CLIENT = "wait_for_previous"


def meant_for_the_tool(arguments: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (arguments or {}).items() if name != _FOR_THE_CLIENT}
