"""The desk: where proposals become requests, and requests are decided, withdrawn or lapse."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from control_plane.checks.proposal import Proposal
from control_plane.checks.sequence import check_proposal
from control_plane.checks.staleness import why_stale
from control_plane.config.load import Config
from control_plane.errors import GateError, Refusal
from control_plane.git.repository import Repository
from control_plane.model import CheckedChange, Decision, Payload, Request, now
from control_plane.record.paths import tag_ref
from control_plane.state.audit import write_audit
from control_plane.state.database import Database
from control_plane.state.journal import GATE
from control_plane.state.requests import Conflict, Requests
from control_plane.state.tokens import Caller


class Forbidden(GateError):
    """The token is valid, but its holder may not do this."""


class Filed(NamedTuple):
    request: Request
    audit_id: str | None  # None if nothing was written.


class Desk:
    """Every method blocks, and is safe to call from any thread."""

    def __init__(
        self, repository: Repository, config: Config, database: Database, on_change: Callable[[Request], None]
    ) -> None:
        self._repository, self._config, self._database = repository, config, database
        self._requests, self._on_change = Requests(database), on_change

    def check(self, proposal: Proposal) -> tuple[Request, Payload]:
        """The request that the proposal would become. Nothing is kept."""
        when = now()
        change, payload = check_proposal(self._repository, self._config, proposal, when)
        self._require_free_tag(change)
        used_by = self._requests.landed_with_review(change.review.sha256)
        request = Request(
            id=proposal.request_id,
            state="pending",
            proposer=proposal.proposer,
            created_at=when,
            expires_at=when + timedelta(hours=self._config.requests.expire_hours),
            change=change.model_copy(
                update={"review": change.review.model_copy(update={"used_by": used_by})}
            ),
        )
        return request, payload

    def propose(self, proposal: Proposal) -> Filed:
        identity = proposal.request_id, proposal.retry_key
        if known := self._requests.repeated(*identity):
            return Filed(self._reviewed(known), None)
        try:
            self._require_room(proposal.proposer)
            request, payload = self.check(proposal)
            with self._database.transaction() as transaction:
                self._require_room(proposal.proposer)
                self._require_free_tag(request.change)
                if known := self._requests.repeated(*identity):
                    return Filed(known, None)
                audit_id = self._requests.add(transaction, request, proposal.retry_key, payload)
        except Refusal:
            # The same call may have been filed, and taken the tag, while this one was being checked.
            if known := self._requests.repeated(*identity):
                return Filed(known, None)
            raise
        self._on_change(request)
        return Filed(request, audit_id)

    def note_refusal(self, actor: str, refusal: Refusal) -> str:
        with self._database.transaction() as transaction:
            return write_audit(
                transaction, "refused", actor, field=refusal.failed_field, reason=refusal.reason
            )

    def status(self, request_id: str) -> Request:
        return self._reviewed(self._requests.get(request_id))

    def pending(self) -> list[Request]:
        staleness: dict[tuple[object, ...], str | None] = {}
        reviewed = [self._reviewed(request, staleness) for request in self._requests.in_state("pending")]
        return [request for request in reviewed if request.state == "pending"]

    def decide(
        self, operator: Caller, request_id: str, approve: bool, tree: str | None, note: str | None
    ) -> Filed:
        if operator.role != "operator":
            raise Forbidden("Only an operator's token can decide.", "Ask an operator.")
        request = self._requests.get(request_id)
        if approve and request.proposer == operator.name:
            raise Forbidden("Whoever proposed a request can never approve it.", "Ask another operator.")
        if tree != request.change.tree and (approve or tree is not None):
            raise Conflict(
                "The decision does not name this request's tree.",
                "Look at the request again, and send its `tree`.",
            )
        request = self._expired_if_due(request)
        _require_pending(request)
        decision = Decision(approved=approve, by=operator.name, at=now(), note=note or None)
        if approve:
            return self._move(request, "approved", operator.name, state="landing", decision=decision)
        return self._move(
            request, "denied", operator.name, state="denied", decision=decision, reason="operator denied"
        )

    def withdraw(self, proposer: Caller, request_id: str) -> Filed:
        request = self._requests.get(request_id)
        if request.proposer != proposer.name:
            raise Forbidden("Only its proposer can withdraw a request.", "Ask an operator to deny it.")
        if request.state == "withdrawn":
            return Filed(request, None)
        _require_pending(request)
        return self._move(
            request, "withdrawn", proposer.name, state="withdrawn", reason="The proposer withdrew it."
        )

    def _expired_if_due(self, request: Request) -> Request:
        if request.state == "pending" and now() >= request.expires_at:
            return self._lapse(request, "expired", "Nobody decided in time.")
        return request

    def _reviewed(
        self, request: Request, known: dict[tuple[object, ...], str | None] | None = None
    ) -> Request:
        """The request as it stands now, which may be expired or stale. `known` shares work across a list."""
        request, change, known = self._expired_if_due(request), request.change, {} if known is None else known
        if request.state != "pending":
            return request
        grounds = change.base, change.spec, change.launcher, change.review
        if grounds not in known:
            known[grounds] = why_stale(self._repository, change)
        return self._lapse(request, "stale", reason) if (reason := known[grounds]) else request

    def _lapse(self, request: Request, state: str, reason: str) -> Request:
        with suppress(Conflict):
            return self._move(request, state, GATE, state=state, reason=reason).request
        return self._requests.get(request.id)

    def _move(self, request: Request, event: str, actor: str, **changes: object) -> Filed:
        with self._database.transaction() as transaction:
            filed = Filed(*self._requests.move(transaction, request, event, actor, **changes))
        self._on_change(filed.request)
        return filed

    def _require_room(self, proposer: str) -> None:
        limit = self._config.requests.max_pending_per_agent
        if self._requests.pending_count(proposer) >= limit:
            raise Refusal(
                "diff",
                f"You have reached the limit of {limit} pending requests.",
                "Wait for decisions, or take some back with uni_withdraw_change.",
            )

    def _require_free_tag(self, change: CheckedChange) -> None:
        if holder := self._requests.holding(change.tag):
            raise Refusal(
                "diff",
                f"The tag {change.tag} is taken by request {holder.id}, which is {holder.state}.",
                "Follow it with approvals_status, withdraw it if it is yours, or propose another diff.",
            )
        if self._repository.resolve(tag_ref(change.tag)):
            raise Refusal(
                "diff", f"The tag {change.tag} is taken.", "A tag is never moved, so propose another diff."
            )


def _require_pending(request: Request) -> None:
    if request.state != "pending":
        raise Conflict(f"The request is already {request.state}.", "The first decision is final.")
