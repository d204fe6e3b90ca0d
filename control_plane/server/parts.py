"""The parts of a request that agents and reviewers can read, a page at a time."""

import json
from typing import Any, Literal

from control_plane.checks.target import is_served
from control_plane.errors import Forbidden, Refusal
from control_plane.gate.gate import Gate
from control_plane.state.request import Request
from control_plane.state.tokens import Caller
from control_plane.text import encode

Part = Literal[
    "diff", "description", "spec", "launcher", "review", "stdout", "stderr", "tests", "proof", "receipt"
]
_SHOW_SOURCE = ("diff", "spec", "launcher", "review", "stdout", "stderr", "tests", "proof")
_PAGE_CHARACTERS = 19_000  # As JSON spells them, which is how a client counts.


def read_part(gate: Gate, caller: Caller, request: Request, part: Part, offset: int) -> dict[str, Any]:
    branch = gate.readiness.branch_of(request.change)
    if (
        caller.role == "agent"
        and part in _SHOW_SOURCE
        and not is_served(gate.repository, gate.config, branch)
    ):
        raise Forbidden(
            f"This gate serves agents no source of that branch, and so no {part}.",
            "The end of the launcher's output is in approvals_status. An operator can set `branch.launcher`.",
        )
    text = encode(gate.viewer.part(request, part)).decode(errors="replace")
    if offset > len(text):
        raise Refusal("offset", f"The {part} has only {len(text):,} characters.", "Give a smaller offset.")
    start = max(0, len(text) + offset) if offset < 0 else offset
    page = text[start : start + _PAGE_CHARACTERS]
    while (spelled := len(json.dumps(page))) > _PAGE_CHARACTERS:
        page = page[: len(page) * _PAGE_CHARACTERS // (spelled + 100)]
    end = start + len(page)
    about = {"request_id": request.id, "tree": request.change.tree, "part": part}
    return about | {"text": page, "size": len(text), "next_offset": end if end < len(text) else None}
