"""The lists that agents get, a page at a time."""

from typing import Any

from control_plane.gate.gate import Gate
from control_plane.gate.viewer import cautions_about
from control_plane.server.arguments import PageArguments
from control_plane.server.sizes import as_many_as_fit, size_of
from control_plane.state.request import Contents, Request

_CHECKED = {"tag", "title", "base", "tree", "diff_sha", "repairs", "file_count", "flag_count"}
_FRAME = 100  # Room for the lists' names, the total and the next offset.


def pending_page(gate: Gate, given: PageArguments) -> dict[str, Any]:
    requests = gate.desk.pending()
    listed = as_many_as_fit((_brief(gate, each) for each in requests[given.offset :]), given.room - _FRAME)
    total = len(requests)
    return {"pending": listed, "total": total, "next_offset": _after(given, len(listed), total)}


def check_page(request: Request, contents: Contents, given: PageArguments) -> dict[str, Any]:
    """One offset runs through the flags, which matter more, and then through the files."""
    facts = request.change.model_dump(include=_CHECKED) | {"cautions": cautions_about(request)}
    items = [*(flag.model_dump() for flag in contents.flags), *(file.path for file in contents.files)]
    listed = as_many_as_fit(items[given.offset :], given.room - size_of(facts) - _FRAME)
    return facts | {
        "flags": [item for item in listed if isinstance(item, dict)],
        "files": [item for item in listed if isinstance(item, str)],
        "next_offset": _after(given, len(listed), len(items)),
    }


def _brief(gate: Gate, request: Request) -> dict[str, Any]:
    branch = gate.readiness.branch_of(request.change)
    return {
        "request_id": request.id,
        "state": request.state,
        "title": request.change.shown_title,
        "branch": branch,
        "rehearsal_verdict": request.rehearsal and request.rehearsal.verdict,
        "merge_state": gate.viewer.merges.of(request, branch).state,
        "reviews": request.review_verdicts,
        "proposer": request.proposer,
        "created_at": request.created_at.isoformat(timespec="seconds"),
        **request.change.model_dump(include={"tag", "base", "tree", "diff_sha"}),
    }


def _after(given: PageArguments, count: int, total: int) -> int | None:
    end = given.offset + count
    return end if end < total else None
