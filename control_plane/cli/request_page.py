"""A request, as lines for a terminal."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from control_plane.cli.terminal import STYLES, Line
from control_plane.text import one_line, quote_path

Facts = Mapping[str, Any]
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": ""}


def request_lines(facts: Facts, texts: Mapping[str, str]) -> Iterator[Line]:
    yield from headline(facts)
    yield from _section("Files")
    for file in facts["files"]:
        yield f"  {file['change']:<9}{file['path']}", ""
    yield from _section("Diff, as git derives it")
    for line in texts["diff"].removesuffix("\n").split("\n"):
        yield line, _DIFF_STYLES.get(line[:1], "bold")
    documents = {"spec": "spec_path", "review": "review_verdict_path", "launcher": "red_launcher_path"}
    for name, key in documents.items():
        yield from _section(f"{name.capitalize()}: {quote_path(facts[key])}")
        yield from _quoted(texts[name])
    yield from _section("Evidence bundle")
    yield from _quoted(facts["summary"])


def headline(facts: Facts) -> Iterator[Line]:
    yield f"Request {facts['request_id']} from {facts['proposer']}", "bold"
    for flag in facts["flags"]:
        yield f"  ! {flag['path']}: {flag['message']}", "bold yellow"
    for caution in facts["cautions"]:
        yield f"  ! {caution}", "yellow"
    gate, moved = facts["gate"], facts["commits_since_base"]
    drift = {None: "no longer under HEAD", 0: "still HEAD"}.get(
        moved, f"HEAD has moved {moved} commit(s) since"
    )
    rows = {
        "state": facts["state"],
        "asked": facts["created_at"],
        "tag": facts["tag"],
        "base": f"{facts['base']} ({drift})",
        "tree": facts["tree"],
        "runs": shlex.join(facts["command"]),
        "review": facts["review"]["verdict"],
        "gate": gate and f"{gate['name']}, now {gate['last_verdict'] or 'without a row'}",
        "decided": facts["decided_by"] and f"by {facts['decided_by']} at {facts['decided_at']}",
        "note": facts["note"],
        "stage": facts["stage"],
        "reason": facts["reason"],
        "verdict": facts["verdict"],
        "receipt": facts.get("receipt_path"),
    }
    for label, value in rows.items():
        if value:
            yield f"  {label:<9}{one_line(value)}", STYLES.get(value, "")


def outcome_lines(facts: Facts) -> Iterator[Line]:
    """From the facts of the API or of an MCP reply."""
    if facts["state"] == "landed":
        yield from _quoted(facts["output_tail"])
        yield f"{facts['verdict']}: {facts['why']}", STYLES[facts["verdict"]]
        yield f"  tag      {facts['tag']}", ""
        yield f"  receipt  {facts['receipt_path']}", ""
        return
    yield (
        f"{facts['state']}: {facts.get('reason') or facts['request_id']}",
        STYLES.get(facts["state"], "bold"),
    )
    if facts.get("note"):
        yield from _quoted(facts["note"])


def _section(title: str) -> Iterator[Line]:
    yield "", ""
    yield title, "bold underline"


def _quoted(text: str) -> Iterator[Line]:
    """The bar keeps a document from posing as part of the page."""
    for line in text.removesuffix("\n").split("\n") if text else []:
        yield f"  | {line}", ""
