"""Where proposals become requests. Every way in ends here."""

from dataclasses import dataclass
from datetime import timedelta

from control_plane.checks.proposal import Proposal
from control_plane.checks.sequence import check_proposal
from control_plane.checks.target import check_base, check_branch, is_served
from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.config.section import MIB
from control_plane.errors import Refusal
from control_plane.gate.events import Handled
from control_plane.gate.readiness import Readiness
from control_plane.gate.register import Register
from control_plane.git.repository import Repository
from control_plane.state.audit import write_audit
from control_plane.state.database import Database
from control_plane.state.request import CheckedChange, Payload, Rehearsal, Request
from control_plane.state.requests import Requests, UnknownRequest
from control_plane.state.usage import charge, used_today
from control_plane.text import sha256

_MAY_BE_ASKED_AGAIN = ("withdrawn", "expired", "stale", "error")


@dataclass
class Intake:
    """Every method blocks, and is safe to call from any thread."""

    repository: Repository
    config: Config
    database: Database
    requests: Requests
    register: Register
    readiness: Readiness

    def check(self, proposal: Proposal) -> tuple[Request, Payload]:
        """The request that the proposal would become. Nothing is kept."""
        repository, config, when = self.repository, self.config, now()
        branch, earlier = check_branch(repository, config, proposal.branch), self._superseded(proposal)
        if proposal.papers is None and not is_served(repository, config, branch):
            raise Refusal(
                "branch", "The gate has no branch, as its HEAD is detached.", "Ask the operator to set one."
            )
        base = check_base(repository, branch, proposal.base)
        self.readiness.require_files_of(base)
        change, payload = check_proposal(repository, config, proposal, branch, base, when)
        if proposal.base and (reason := self.readiness.why_stale(change)):
            raise Refusal(
                "base", reason.replace("the request was made", "that base"), "Rebase onto the branch's tip."
            )
        self.readiness.require(change, payload.paths)
        self._require_free_tag(change, earlier)
        if change.review:
            used_by = self.requests.landed_with_review(change.review.sha256)
            change = change.model_copy(
                update={"review": change.review.model_copy(update={"used_by": used_by})}
            )
        request = Request(
            id=proposal.request_id,
            state="pending",
            proposer=proposal.proposer,
            created_at=when,
            expires_at=when + timedelta(hours=config.requests.expire_hours),
            change=change,
            topic=proposal.topic,
            supersedes=earlier and earlier.id,
            rehearsal=Rehearsal() if config.branch.rehearse else None,
        )
        return request, payload

    def propose(self, proposal: Proposal) -> Handled:
        if known := self._repeated(proposal):
            return Handled(known)

        def admit() -> None:
            earlier = self._superseded(proposal)
            self._require_room(proposal.proposer, earlier)
            self._require_free_tag(request.change, earlier)
            if self._repeated(proposal) or request.supersedes != (earlier and earlier.id):
                raise Refusal("diff", "Another call of yours was filed meanwhile.", "Call again.")

        try:
            self._require_room(proposal.proposer, self._superseded(proposal))
            request, payload = self.check(proposal)
            if proposal.papers is None and (last := self.requests.latest_with(proposal.retry_key)):
                request = request.model_copy(update={"id": sha256(last.id.encode())[:32]})
            return Handled.by(self.register.file(request, proposal.retry_key, payload, admit))
        except Refusal:
            # The same call may have been filed, and taken the tag, while this one was being checked.
            if known := self._repeated(proposal):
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

    def can_afford_extras(self, name: str) -> bool:
        """Runs that the agent did not ask for may use up half of its allowance."""
        return not self._is_past_allowance(name, share=0.5)

    def _is_past_allowance(self, name: str, share: float = 1) -> bool:
        return used_today(self.database, name) >= share * self.config.requests.max_daily_mib_per_agent * MIB

    def _repeated(self, proposal: Proposal) -> Request | None:
        if proposal.papers:
            return self.requests.repeated(proposal.request_id, proposal.retry_key)
        # With no timestamp to change, the same call asks again once nobody's answer stands.
        last = self.requests.latest_with(proposal.retry_key)
        if (
            last is None
            or last.state in _MAY_BE_ASKED_AGAIN
            or (proposal.topic and last != self._superseded(proposal))
        ):
            return None
        return last

    def _superseded(self, proposal: Proposal) -> Request | None:
        if proposal.topic:
            return self.requests.latest_on_topic(proposal.proposer, proposal.branch, proposal.topic)
        if proposal.supersedes is None:
            return None
        try:
            earlier = self.requests.get(proposal.supersedes)
        except UnknownRequest as error:
            raise Refusal("supersedes", error.reason, error.how_to_fix) from error
        if earlier.proposer != proposal.proposer:
            raise Refusal(
                "supersedes", "That request is someone else's.", "Name one of your own, or leave it out."
            )
        return earlier

    def _require_room(self, proposer: str, earlier: Request | None) -> None:
        limits, replaced = self.config.requests, bool(earlier and earlier.state == "pending")
        if self.requests.pending_count(proposer) - replaced >= limits.max_pending_per_agent:
            raise Refusal(
                "diff",
                f"You have reached the limit of {limits.max_pending_per_agent} pending requests.",
                "Wait for decisions, or take some back with uni_withdraw_change.",
            )
        self.require_allowance(proposer)

    def require_allowance(self, proposer: str) -> None:
        if self._is_past_allowance(proposer):
            raise Refusal(
                "diff",
                f"You have used today's allowance of {self.config.requests.max_daily_mib_per_agent:,} MiB.",
                "Wait for midnight in UTC, or ask the operator to raise `requests.max_daily_mib_per_agent`.",
            )

    def _require_free_tag(self, change: CheckedChange, earlier: Request | None) -> None:
        holder = self.requests.holding(change.tag)
        if holder and not (holder.state == "pending" and earlier and holder.id == earlier.id):
            if self.readiness.branch_of(holder.change) != self.readiness.branch_of(change):
                advice = "That is the same diff, for another branch. Put a line of text above yours."
            elif holder.outcome:
                advice = (
                    f"This very diff has landed today, with the verdict {holder.outcome.verdict}. "
                    "Change it, or ask "
                    f"an operator for `uni-gate merge {holder.id[:8]}`, "
                    "which tests it again and merges it on a PASS."
                )
            else:
                advice = (
                    "Follow it with approvals_status. If it is yours and pending, name it in `supersedes`."
                )
            raise Refusal(
                "diff",
                f"The tag {change.tag} is taken by request {holder.id}, which is {holder.state}.",
                advice,
            )
        if self.readiness.why_tag_is_taken(change):
            raise Refusal(
                "diff", f"The tag {change.tag} is taken.", "A tag is never moved, so propose another diff."
            )
