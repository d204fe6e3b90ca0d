"""Checks 2 to 4: the spec, the launcher and the review."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from control_plane.checks.front_matter import read_page
from control_plane.checks.proposal import Proposal, tidy_path
from control_plane.checks.review import looks_like_review, read_signature
from control_plane.config.load import Config
from control_plane.errors import GateError, Refusal
from control_plane.git.door import GitFault
from control_plane.git.repository import Repository
from control_plane.git.worktree import FileTooLarge, NotARegularFile, WorkTree
from control_plane.runs.command import command_for
from control_plane.state.request import Document, Review
from control_plane.text import quote_path, same_but_for_line_endings, sha256

_LEDGER_FIELDS = ("phase", "pass_condition", "falsifies_condition", "notes")
_COMMIT_FIRST = (
    "Name a regular file that is committed on the branch. "
    "A new or changed spec or launcher needs an earlier landing or commit of its own."
)


class Registration(NamedTuple):
    """What was registered at the base, and so what the change is judged against."""

    spec: Document
    launcher: Document
    command: list[str]
    gate: dict[str, str] | None


def check_registration(repository: Repository, base: str, proposal: Proposal, config: Config) -> Registration:
    limit, tree = config.requests.max_document_bytes, repository.store.tree_of(base)
    is_own_spec = proposal.papers is None and proposal.spec_path == proposal.launcher_path
    field, noun = ("red_launcher_path", "launcher") if is_own_spec else ("spec_path", "spec")
    with _refusing(field, noun, proposal.spec_path):
        spec = _committed(repository, base, proposal.spec_path, limit)
        page = read_page(spec)
        paired, name = page.get("launcher"), page.get("gate")
        gate = None
        if name and paired:
            gate = {"name": name.strip()} | {key: text for key in _LEDGER_FIELDS if (text := page.get(key))}
    with _refusing("red_launcher_path", "launcher", proposal.launcher_path):
        launcher = _committed(repository, base, proposal.launcher_path, limit)
        command = command_for(repository.store, tree, proposal.launcher_path, config.launcher)
        if paired and tidy_path(paired.strip()) != proposal.launcher_path:
            raise GateError(
                "the spec's front matter names another launcher",
                f"Use the spec's launcher, {quote_path(paired)}, or another spec.",
            )
    return Registration(
        Document(path=proposal.spec_path, sha256=sha256(spec)),
        Document(path=proposal.launcher_path, sha256=sha256(launcher)),
        command,
        gate,
    )


def check_review(
    repository: Repository, base: str, path: str, diff_sha: str, config: Config
) -> tuple[Review, bytes]:
    limit = config.requests.max_document_bytes
    with _refusing("review_verdict_path", "review", path):
        _require_inside(path)
        stored = repository.committed_file(base, path, limit)
        content = _review_in_checkout(repository.files, path, limit, is_secret=stored is None)
        content = stored if content is None else content
        if content is None:
            # One answer for every cause, so that an agent cannot even learn that a private file exists.
            raise GateError(
                "no review is there, in the working tree or on the branch",
                f"Save the signed review there, then call again. It must be a regular file in UTF-8 of up to "
                f"{limit:,} bytes, under no link, with `merged_verdict` or `verdict` in its front matter.",
            )
        verdict, names_diff = read_signature(content, diff_sha)
    review = Review(
        path=path,
        sha256=sha256(content),
        verdict=verdict,
        committed=stored is not None and same_but_for_line_endings(stored, content),
        names_diff=names_diff,
        used_by=None,
    )
    return review, content


def _review_in_checkout(files: WorkTree | None, path: str, limit: int, is_secret: bool) -> bytes | None:
    """Of a file that the branch does not show, only a review counts as being there."""
    if files is None:
        return None
    if not is_secret:
        return files.read(path, limit)
    with suppress(NotARegularFile, FileTooLarge, PermissionError):
        content = files.read(path, limit)
        return content if content and looks_like_review(content) else None
    return None


@contextmanager
def _refusing(field: str, noun: str, path: str) -> Iterator[None]:
    try:
        yield
    except GitFault:
        raise
    except GateError as error:
        reason = f"The {noun} {quote_path(path[:300])} is refused: {error.reason.rstrip('.')}."
        raise Refusal(field, reason, error.how_to_fix) from error


def _require_inside(path: str) -> None:
    if "\0" in path or {"", ".", "..", ".git"} & set(path.lower().split("/")):
        raise GateError(
            "it is not a path inside the repository",
            "Give a path relative to the repository's root, without `..` or `.git`.",
        )


def _committed(repository: Repository, base: str, path: str, limit: int) -> bytes:
    _require_inside(path)
    content = repository.committed_file(base, path, limit)
    if content is None:
        raise GateError(
            "it does not exist on the branch, is not committed, or is not a regular file", _COMMIT_FIRST
        )
    return content
