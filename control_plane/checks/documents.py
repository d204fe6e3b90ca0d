"""Checks 2 to 4: the spec, the launcher and the review."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from control_plane.checks.front_matter import read_page
from control_plane.checks.proposal import Proposal, tidy_path
from control_plane.checks.review import read_signature
from control_plane.config.load import Config
from control_plane.errors import GateError, Refusal
from control_plane.git.repository import Repository
from control_plane.model import Document, Review
from control_plane.runs.command import command_for
from control_plane.text import quote_path, same_but_for_line_endings, sha256

_LEDGER_FIELDS = ("phase", "pass_condition", "falsifies_condition", "notes")
_COMMIT_FIRST = (
    "Name a file that is committed at HEAD and unmodified. "
    "A new or changed spec or launcher needs an earlier landing or commit of its own."
)


class Registration(NamedTuple):
    """What was registered at the base, and so what the change is judged against."""

    spec: Document
    launcher: Document
    command: list[str]
    gate: dict[str, str] | None


def check_registration(repository: Repository, tree: str, proposal: Proposal, config: Config) -> Registration:
    limit = config.requests.max_document_bytes
    with _refusing("spec_path", "spec", proposal.spec_path):
        spec = _committed(repository, tree, proposal.spec_path, limit)
        page = read_page(spec)
        paired, name = page.get("launcher"), page.get("gate")
        gate = None
        if name and paired:
            gate = {"name": name.strip()} | {key: text for key in _LEDGER_FIELDS if (text := page.get(key))}
    with _refusing("red_launcher_path", "launcher", proposal.launcher_path):
        launcher = _committed(repository, tree, proposal.launcher_path, limit)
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
    repository: Repository, tree: str, proposal: Proposal, config: Config
) -> tuple[Review, bytes]:
    path = proposal.review_path
    with _refusing("review_verdict_path", "review", path):
        content = _on_disk(repository, path, config.requests.max_document_bytes)
        if content is None:
            raise GateError("it is not in the working tree", "Save the signed review there, then call again.")
        verdict, names_diff = read_signature(content, proposal.diff.sha256)
    stored = repository.store.file_at(tree, path)
    committed = stored is not None and same_but_for_line_endings(stored, content)
    review = Review(
        path=path,
        sha256=sha256(content),
        verdict=verdict,
        committed=committed,
        names_diff=names_diff,
        used_by=None,
    )
    return review, content


@contextmanager
def _refusing(field: str, noun: str, path: str) -> Iterator[None]:
    try:
        yield
    except GateError as error:
        reason = f"The {noun} {quote_path(path[:300])} is refused: {error.reason.rstrip('.')}."
        raise Refusal(field, reason, error.how_to_fix) from error


def _on_disk(repository: Repository, path: str, limit: int) -> bytes | None:
    parts = path.lower().split("/")
    if "\0" in path or {"", ".", "..", ".git"} & set(parts):
        raise GateError(
            "it is not a path inside the working tree",
            "Give a path relative to the repository's root, without `..` or `.git`.",
        )
    try:
        return repository.files.read(path, limit)
    except PermissionError as error:
        raise GateError("the gate may not read it", "Make the file readable by the gate's user.") from error


def _committed(repository: Repository, tree: str, path: str, limit: int) -> bytes:
    on_disk = _on_disk(repository, path, limit)
    stored = repository.store.file_at(tree, path)
    if stored is None:
        raise GateError(
            "it does not exist" if on_disk is None else "it is not committed at HEAD", _COMMIT_FIRST
        )
    if on_disk is None or not same_but_for_line_endings(stored, on_disk):
        raise GateError("it has uncommitted changes", _COMMIT_FIRST)
    return stored
