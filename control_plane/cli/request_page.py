"""A request, as lines for a terminal."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from control_plane.cli.terminal import STYLES, Line
from control_plane.text import one_line, quote_path

if TYPE_CHECKING:
    from control_plane.gate.views import Detail, Standing, Texts

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": ""}


def request_lines(request: "Detail", texts: "Texts") -> Iterator[Line]:
    yield from headline(request)
    yield from _section("Files")
    for file in request.files:
        yield f"  {file.change:<9}{file.path}", ""
    yield from _section(
        "Diff, as it was sent, since its base is gone" if texts.as_sent else "Diff, as git derives it"
    )
    for line in texts.diff.removesuffix("\n").split("\n"):
        yield line, _DIFF_STYLES.get(line[:1], "bold")
    for name, path, text in (
        ("Spec", request.spec_path, texts.spec),
        ("Review", request.review_verdict_path, texts.review),
        ("Launcher", request.red_launcher_path, texts.launcher),
    ):
        yield from _section(f"{name}: {quote_path(path)}")
        yield from _quoted(text)
    yield from _section("Evidence bundle")
    yield from _quoted(request.summary)


def headline(request: "Detail") -> Iterator[Line]:
    yield f"Request {request.request_id} from {request.proposer}", "bold"
    for flag in request.flags:
        yield f"  ! {flag.path}: {flag.message}", "bold yellow"
    for caution in request.cautions:
        yield f"  ! {caution}", "yellow"
    gate, moved = request.gate, request.commits_since_base
    branch = request.branch or "HEAD"
    drift = {None: f"no longer on {branch}", 0: f"still the tip of {branch}"}.get(
        moved, f"{branch} has moved {moved} commit(s) since"
    )
    rows = {
        "state": request.state,
        "asked": request.created_at,
        "tag": request.tag,
        "base": f"{request.base} ({drift})",
        "tree": request.tree,
        "runs": shlex.join(request.command),
        "review": request.review.verdict,
        "gate": f"{gate['name']}, now {gate['last_verdict'] or 'without a row'}" if gate else None,
        "decided": request.decided_by and f"by {request.decided_by} at {request.decided_at}",
        "note": request.note,
        "stage": request.stage,
        "reason": request.reason,
        "verdict": request.verdict,
        "receipt": request.receipt_path,
    }
    for label, value in rows.items():
        if value:
            yield f"  {label:<9}{one_line(value)}", STYLES.get(value, "")


def outcome_lines(request: "Standing") -> Iterator[Line]:
    if request.verdict:
        yield from _quoted(request.output_tail)
        yield f"{request.verdict}: {request.why}", STYLES[request.verdict]
        yield f"  tag      {request.tag}", ""
        yield f"  receipt  {request.receipt_path}", ""
        return
    yield (
        f"{request.state}: {request.reason or request.request_id}",
        STYLES.get(request.state, "bold"),
    )
    if request.note:
        yield from _quoted(request.note)


def _section(title: str) -> Iterator[Line]:
    yield "", ""
    yield title, "bold underline"


def _quoted(text: str | None) -> Iterator[Line]:
    """The bar keeps a document from posing as part of the page."""
    for line in text.removesuffix("\n").split("\n") if text else []:
        yield f"  | {line}", ""
