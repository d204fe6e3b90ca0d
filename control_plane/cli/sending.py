"""Sending a change over MCP: submitted with the gate's defaults, or proposed with a review file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from control_plane.checks.bundle_form import make_bundle
from control_plane.checks.titles import Message, message_of_commits, message_of_mail
from control_plane.cli.client import Client
from control_plane.errors import GateError
lazy from control_plane.git import outgoing
lazy from control_plane.git.repository import open_repository


class Change(NamedTuple):
    diff: str | None  # None for the current branch's commits.
    spec: str | None = None
    launcher: str | None = None
    review: str | None = None
    title: str | None = None
    description: str = ""
    supersedes: str | None = None
    branch: str | None = None


def send_change(
    client: Client,
    repo: Path,
    change: Change,
    wait: float | None,
    tell: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Without `wait`, it is a dry run."""
    status = client.call_tool("uni_repo_status", {})["data"]
    if change.review:
        tool, arguments = (
            "uni_check_change" if wait is None else "uni_propose_change",
            _with_papers(change, status),
        )
    elif status["clone_url"] is None or wait is None:
        cause = "A dry run needs all the papers" if wait is None else "This gate has no default papers"
        papers = "--review" if status["clone_url"] else "--spec, --launcher and --review"
        raise GateError(f"{cause}.", f"Give {papers}.")
    else:
        tool, arguments = "uni_submit_change", _with_defaults(repo, change, status)
    given = {"title": change.title, "description": change.description, "supersedes": change.supersedes}
    arguments |= {name: value for name, value in given.items() if value}
    return client.call_tool(tool, arguments | ({} if wait is None else {"wait_seconds": wait}), tell)


def _with_papers(change: Change, status: dict[str, Any]) -> dict[str, Any]:
    spec, launcher = change.spec or status["spec_path"], change.launcher or status["red_launcher_path"]
    if change.branch:
        raise GateError("A review file can go only with the gate's own branch.", "Leave --branch out.")
    if not (spec and launcher and change.review):
        raise GateError("This gate has no default papers.", "Give --spec and --launcher too.")
    return {
        "diff": change.diff,
        "spec_path": spec,
        "red_launcher_path": launcher,
        "review_verdict_path": change.review,
        "evidence_bundle": make_bundle(status["head"], spec, launcher, change.review),
    }


def _with_defaults(repo: Path, change: Change, status: dict[str, Any]) -> dict[str, Any]:
    diff, base, message = change.diff, None, message_of_mail(change.diff or "")
    if diff is None:
        diff, base, message = _current_commits(
            repo,
            change.branch or status["branch"],
            None if change.branch else status["head"],
            status["limits"]["diff"]["max_bytes"],
        )
        diff = outgoing.heading_for(change.branch, status["branch"]) + diff
    if not (message or change.title):
        raise GateError("The change has no title.", "Give --title, with one line that says what it does.")
    papers = {"spec_path": change.spec, "red_launcher_path": change.launcher}
    return {
        "diff": diff,
        "base": base,
        "branch": change.branch,
        **papers,
        **(message._asdict() if message else {}),
    }


def _current_commits(repo: Path, branch: str, tip: str | None, limit: int) -> tuple[str, str, Message]:
    with open_repository(repo) as repository, repository.store.quarantine() as store:
        head, shallow = repository.require_tip(None), repository.common_dir / "shallow"
        known = next(
            filter(
                None,
                map(
                    repository.resolve,
                    filter(None, (tip, f"refs/remotes/origin/{branch}", f"refs/heads/{branch}")),
                ),
            ),
            None,
        )
        base = outgoing.fork_point(store, head, known, shallow) if known else None
        if known is None or base is None or base == head:
            raise GateError(
                f"No diff was given, and HEAD has no commit beyond the gate's {branch}.",
                f"Commit your change on top of {branch}, or name a file that holds a diff.",
            )
        diff = outgoing.diff_as_text(store, store.tree_of(base), store.tree_of(head), limit + 1)
        return diff, base, message_of_commits(outgoing.messages_since(store, base, head, known, shallow))
