"""The desk: where proposals become requests, and requests are decided, withdrawn or expire."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from control_plane.checks.proposal import Proposal
from control_plane.checks.sequence import check_proposal
from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.config.section import MIB
from control_plane.errors import Forbidden, Refusal
from control_plane.gate.events import Event
from control_plane.gate.readiness import Readiness
from control_plane.gate.register import Register
from control_plane.git.repository import Repository
from control_plane.state.audit import write_audit
from control_plane.state.database import Database
from control_plane.state.request import CheckedChange, Decision, Payload, Request
from control_plane.state.requests import Conflict, Requests
from control_plane.state.tokens import Caller
from control_plane.state.usage import charge, used_today


class Handled(NamedTuple):
    request: Request
    audit_id: str | None = None  # None if nothing was written.

    @classmethod
    def by(cls, event: Event) -> "Handled":
        return cls(event.request, event.audit_id)


@dataclass
class Desk:
    """Every method blocks, and is safe to call from any thread."""

    repository: Repository
    config: Config
    database: Database
    requests: Requests
    register: Register
    readiness: Readiness

    def check(self, proposal: Proposal) -> tuple[Request, Payload]:
        """The request that the proposal would become. Nothing is kept."""
        when, branch = now(), self.config.branch.name or self.repository.current_branch()
        if tip := self.repository.tip(branch):
            self.readiness.require_files_of(tip)
        change, payload = check_proposal(self.repository, self.config, proposal, branch, when)
        self.readiness.require(change, payload.paths)
        self._require_free_tag(change)
        review = change.review.model_copy(
            update={"used_by": self.requests.landed_with_review(change.review.sha256)}
        )
        request = Request(
            id=proposal.request_id,
            state="pending",
            proposer=proposal.proposer,
            created_at=when,
            expires_at=when + timedelta(hours=self.config.requests.expire_hours),
            change=change.model_copy(update={"review": review}),
        )
        return request, payload

    def propose(self, proposal: Proposal) -> Handled:
        identity = proposal.request_id, proposal.retry_key
        if known := self.requests.repeated(*identity):
            return Handled(self._expired_if_due(known))

        def admit() -> None:
            self._require_room(proposal.proposer)
            self._require_free_tag(request.change)
            if self.requests.repeated(*identity):
                raise Refusal("diff", "The same call was filed meanwhile.", "Call again.")

        try:
            self._require_room(proposal.proposer)
            request, payload = self.check(proposal)
            return Handled.by(self.register.file(request, proposal.retry_key, payload, admit))
        except Refusal:
            # The same call may have been filed, and taken the tag, while this one was being checked.
            if known := self.requests.repeated(*identity):
                return Handled(known)
            raise

    def note_refusal(self, actor: str, refusal: Refusal) -> str | None:
        if self._is_past_allowance(actor):
            return None
        with self.database.transaction() as transaction:
            charge(transaction, actor, len(refusal.reason))
            return write_audit(
                transaction, "refused", actor, field=refusal.failed_field, reason=refusal.reason
            )

    def status(self, request_id: str) -> Request:
        return self._expired_if_due(self.requests.get(request_id))

    def pending(self) -> list[Request]:
        requests = map(self._expired_if_due, self.requests.in_state("pending"))
        return [request for request in requests if request.state == "pending"]

    def decide(
        self, operator: Caller, request_id: str, approve: bool, tree: str | None, note: str | None
    ) -> Handled:
        if operator.role != "operator":
            raise Forbidden("Only an operator's token can decide.", "Ask an operator.")
        request = self.requests.get(request_id)
        if approve and request.proposer == operator.name:
            raise Forbidden("Whoever proposed a request can never approve it.", "Ask another operator.")
        if tree != request.change.tree and (approve or tree is not None):
            raise Conflict(
                "The decision does not name this request's tree.",
                "Look at the request again, and send its `tree`.",
            )
        request = _require_pending(self._expired_if_due(request))
        if approve:
            self.readiness.require(request.change)
        decision = Decision(approved=approve, by=operator.name, at=now(), note=note or None)
        return Handled.by(self.register.decide(request, decision))

    def withdraw(self, proposer: Caller, request_id: str) -> Handled:
        request = self.requests.get(request_id)
        if request.proposer != proposer.name:
            raise Forbidden("Only its proposer can withdraw a request.", "Ask an operator to deny it.")
        if request.state == "withdrawn":
            return Handled(request)
        reason = "The proposer withdrew it."
        return Handled.by(
            self.register.end(_require_pending(request), "withdrawn", reason, actor=proposer.name)
        )

    def _expired_if_due(self, request: Request) -> Request:
        if request.state != "pending" or now() < request.expires_at:
            return request
        with suppress(Conflict):
            return self.register.end(request, "expired", "Nobody decided in time.").request
        return self.requests.get(request.id)

    def _is_past_allowance(self, name: str) -> bool:
        return used_today(self.database, name) >= self.config.requests.max_daily_mib_per_agent * MIB

    def _require_room(self, proposer: str) -> None:
        limits = self.config.requests
        if self.requests.pending_count(proposer) >= limits.max_pending_per_agent:
            raise Refusal(
                "diff",
                f"You have reached the limit of {limits.max_pending_per_agent} pending requests.",
                "Wait for decisions, or take some back with uni_withdraw_change.",
            )
        if self._is_past_allowance(proposer):
            raise Refusal(
                "diff",
                f"You have used today's allowance of {limits.max_daily_mib_per_agent:,} MiB.",
                "Wait for midnight in UTC, or ask the operator to raise `requests.max_daily_mib_per_agent`.",
            )

    def _require_free_tag(self, change: CheckedChange) -> None:
        if holder := self.requests.holding(change.tag):
            raise Refusal(
                "diff",
                f"The tag {change.tag} is taken by request {holder.id}, which is {holder.state}.",
                "Follow it with approvals_status, or propose another diff.",
            )
        if self.readiness.why_tag_is_taken(change):
            raise Refusal(
                "diff", f"The tag {change.tag} is taken.", "A tag is never moved, so propose another diff."
            )


def _require_pending(request: Request) -> Request:
    if request.state != "pending":
        raise Conflict.over(request)
    return request
