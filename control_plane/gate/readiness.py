"""What would stop a request from landing, found before an operator is asked and again at the approval."""

from functools import lru_cache, partial

from control_plane.checks.staleness import why_stale
from control_plane.config.load import Config
from control_plane.errors import GateError, describe
from control_plane.gate.recovery import Recovery
from control_plane.git.repository import Branch, Repository
from control_plane.record.ledger import last_verdict
from control_plane.record.paths import tag_ref
from control_plane.recording.known import KnownRecord
from control_plane.runs.runner import Runner
from control_plane.state.request import CheckedChange


class Readiness:
    def __init__(
        self, repository: Repository, config: Config, runner: Runner, known: KnownRecord, recovery: Recovery
    ) -> None:
        self._repository, self._config = repository, config
        self._runner, self._known, self._recovery = runner, known, recovery
        self.require_files_of = lru_cache(maxsize=8)(partial(require_files_of, repository))

    def branch_of(self, change: CheckedChange) -> Branch:
        return change.branch or self._config.branch.name

    def why_stale(self, change: CheckedChange) -> str | None:
        limit = self._config.requests.max_document_bytes
        return why_stale(self._repository, change, self.branch_of(change), limit)

    def why_tag_is_taken(self, change: CheckedChange) -> str | None:
        taken = self._repository.resolve(tag_ref(change.tag))
        return f"The tag {change.tag} was made by someone else meanwhile." if taken else None

    def require(self, change: CheckedChange, paths: tuple[str, ...] = ()) -> None:
        """Raise what the operator can put right while the request waits."""
        self._recovery.require_sound_record()
        if self._repository.store.has(change.base):  # Otherwise it is stale.
            self.require_files_of(change.base)
            self._runner.check(change.base_tree, paths)
        if change.gate:
            last_verdict(self._known.ledger(), change.gate["name"])

    def obstacle(self, change: CheckedChange) -> str | None:
        """Why a pending request could not land now. That may pass, so it changes nothing."""
        try:
            self.require(change)
            return self.why_stale(change)
        except (GateError, OSError) as error:
            return describe(error)


def require_files_of(repository: Repository, commit: str) -> None:
    if repository.is_partial_clone() and (missing := repository.store.count_missing(f"{commit}^{{tree}}")):
        raise GateError(
            f"This partial clone lacks {missing:,} of the branch's files. A sandbox needs them all.",
            "Fetch them with `git config --unset remote.origin.partialclonefilter && "
            "git fetch --refetch origin`. A sparse checkout may stay sparse.",
        )
