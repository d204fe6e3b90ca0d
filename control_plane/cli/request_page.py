"""A request, as lines for a terminal."""

import shlex
from collections.abc import Iterator, Sequence

from control_plane.cli.terminal import STYLES, Line
from control_plane.text import one_line, quote_path
lazy from control_plane.gate.views import Detail, Standing, Texts

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": ""}


def request_lines(request: Detail, texts: Texts) -> Iterator[Line]:
    yield from headline(request)
    if request.description:
        yield from _section("Description")
        yield from _quoted(request.description)
    yield from _test_results(request)
    for title, output in (
        ("rehearsal", request.rehearsal and request.rehearsal.output_tail),
        ("merge", request.merge.output_tail),
    ):
        if output:
            yield from _section(f"The end of the {title}'s output")
            yield from _quoted(output)
    for title, earlier in (("Denied before", request.denials), ("Earlier revisions", request.revisions)):
        yield from _section(title) if earlier else ()
        for each in earlier:
            by = f" by {each.decided_by}" if each.decided_by else ""
            yield (
                f"  {each.request_id[:8]}  {each.state}{by}  {each.verdict or ''}  {one_line(each.title)}",
                "",
            )
            yield from _quoted("\n".join(filter(None, [each.note, *each.reviews])))
    if texts.since_last_revision is not None:
        yield from _section("Since the last revision")
        yield from (
            _diff(texts.since_last_revision) if texts.since_last_revision else _quoted("No file changed.")
        )
    yield from _section("Files")
    for file in request.files:
        yield f"  {file.change:<9}{file.path}", ""
    yield from _section(
        "Diff, as it was sent, since its base is gone" if texts.as_sent else "Diff, as git derives it"
    )
    yield from _diff(texts.diff)
    for name, path, text in (
        ("Spec", request.spec_path, texts.spec),
        ("Review", request.review_verdict_path, texts.review),
        ("Launcher", request.red_launcher_path, texts.launcher),
    ):
        if name == "Spec" and path == request.red_launcher_path:
            continue
        yield from _section(f"{name}: {quote_path(path)}" if path else name)
        yield from _quoted(text or ("None yet. Approving signs it too." if name == "Review" else ""))
    yield from _section("Evidence bundle")
    yield from _quoted(request.summary)


def headline(request: Detail) -> Iterator[Line]:
    yield one_line(request.title), "bold"
    yield f"Request {request.request_id} from {request.proposer}", "bold"
    if request.denials:
        yield "  ! This very change was denied before.", "bold yellow"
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
        "rehearsal": _rehearsal(request),
        "proof": _proof(request),
        "merge": _merge(request) if request.state in ("pending", "landing", "landed") else None,
        "review": request.review.verdict
        if request.review
        else ", ".join(f"{each.verdict} by {each.by}" for each in request.signatures),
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
            yield f"  {label:<10}{one_line(value)}", STYLES.get(value, "")


def outcome_lines(request: Standing) -> Iterator[Line]:
    if request.verdict:
        yield from _quoted(request.output_tail)
        yield f"{request.verdict}: {request.why}", STYLES[request.verdict]
        yield f"  tag      {request.tag}", ""
        yield f"  receipt  {request.receipt_path} in the public folder", ""
        yield from _quoted(request.merge.output_tail)
        yield f"  merge    {_merge(request)}", STYLES.get(request.merge.state, "")
        return
    yield (
        f"{request.state}: {request.reason or request.request_id}",
        STYLES.get(request.state, "bold"),
    )
    if request.state == "pending" and request.rehearsal:
        yield from _quoted(request.rehearsal.output_tail)
        yield f"  rehearsal  {_rehearsal(request)}", STYLES.get(request.rehearsal.verdict or "", "")
        if proof := _proof(request):
            yield f"  proof      {proof}", ""
        yield from _test_results(request)
    if request.note:
        yield from _quoted(request.note)


def _rehearsal(request: Standing) -> str | None:
    rehearsal = request.rehearsal
    if rehearsal and rehearsal.state == "done":
        tests = f" ({rehearsal.tests})" if rehearsal.tests else ""
        return f"{rehearsal.verdict or 'no verdict'}: {rehearsal.why}{tests}"
    return rehearsal.state if rehearsal else None


def _proof(request: Standing) -> str | None:
    proof = request.rehearsal.proof if request.rehearsal else None
    if proof is None:
        return None
    return proof.summary if proof.counts.compared or proof.state == "done" else proof.state


def _test_results(request: Standing) -> Iterator[Line]:
    rehearsal = request.rehearsal
    if rehearsal and rehearsal.tests:
        yield from _listed("Failed tests", rehearsal.failed_tests, rehearsal.tests.failed)
    if proof := rehearsal.proof if rehearsal else None:
        counts = proof.counts
        yield from _listed("Dropped tests", proof.dropped, counts.dropped)
        yield from _listed("Broken tests", proof.broken, counts.broken)
        yield from _listed("Tests that turn green", proof.turns_green, counts.turns_green)
        yield from _listed("Unsure", [f"{each.test}: {each.why}" for each in proof.unsure], counts.unsure)
        for title, places, count in (
            ("Hunks that no test notices", proof.unnoticed, counts.unnoticed),
            ("Hunks not tried", proof.not_tried, counts.not_tried),
        ):
            yield from _listed(title, [f"{each.path}:{each.line}" for each in places], count)
        yield from _listed("Limits of the proof", proof.notes, len(proof.notes))


def _listed(title: str, items: Sequence[str], count: int) -> Iterator[Line]:
    if count:
        yield from _section(title)
        yield from ((f"  | {one_line(item)}", "") for item in items)
        if count > len(items):
            yield f"  and {count - len(items):,} more", "dim"


def _merge(request: Standing) -> str:
    merge, branch = request.merge, request.branch or "HEAD"
    text = {
        "unmerged": f"not on {branch}",
        "conflict": f"conflicts with {branch} in {', '.join(merge.paths)}",
        "queued": f"queued for {branch}",
        "failed": f"failed, and is not on {branch}",
        "merged": f"merged onto {branch} as {(merge.commit or '')[:12]}",
    }[merge.state]
    return f"{text}. {merge.reason}" if merge.reason else text


def _diff(text: str) -> Iterator[Line]:
    for line in text.removesuffix("\n").split("\n"):
        yield line, _DIFF_STYLES.get(line[:1], "bold")


def _section(title: str) -> Iterator[Line]:
    yield "", ""
    yield title, "bold underline"


def _quoted(text: str | None) -> Iterator[Line]:
    """The bar keeps a document from posing as part of the page."""
    for line in text.removesuffix("\n").split("\n") if text else []:
        yield f"  | {line}", ""
