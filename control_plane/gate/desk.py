"""The desk: where pending requests are reviewed, decided, withdrawn or expire."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from control_plane.clock import now
from control_plane.config.load import Config
from control_plane.errors import Forbidden
from control_plane.gate.events import Handled
from control_plane.gate.readiness import Readiness
from control_plane.gate.register import Register
from control_plane.state.request import Decision, Request, Signature
from control_plane.state.requests import Conflict, Requests
from control_plane.state.tokens import Caller


@dataclass
class Desk:
    """Every method blocks, and is safe to call from any thread."""

    config: Config
    requests: Requests
    register: Register
    readiness: Readiness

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
        if approve or tree is not None:
            _require_tree(request, tree, "decision")
        request = _require_pending(self._expired_if_due(request))
        if approve:
            self._require_independent_review(request, operator)
            self.readiness.require(request.change)
        decision = Decision(approved=approve, by=operator.name, at=now(), note=note or None)
        return Handled.by(self.register.decide(request, decision))

    def review(
        self,
        reviewer: Caller,
        request_id: str,
        tree: str,
        verdict: Literal["SIGN", "SIGN_WITH_CHANGES", "REJECT"],
        text: str,
    ) -> Handled:
        if reviewer.role != "reviewer":
            raise Forbidden("Only a reviewer's token can review.", "Ask a reviewer.")
        request = self.requests.get(request_id)
        if request.proposer == reviewer.name:
            raise Forbidden("Whoever proposed a request can never review it.", "Ask another reviewer.")
        _require_tree(request, tree, "review")
        request = _require_pending(self._expired_if_due(request))
        if verdict == "REJECT":
            decision = Decision(approved=False, by=reviewer.name, at=now(), note=text or None)
            return Handled.by(self.register.decide(request, decision, "reviewer rejected"))
        return Handled.by(
            self.register.sign(request, Signature(by=reviewer.name, at=now(), verdict=verdict, text=text))
        )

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

    def _require_independent_review(self, request: Request, operator: Caller) -> None:
        if (
            self.config.policy.independent_review
            and not request.change.review
            and not request.signature_besides(operator.name)
        ):
            raise Forbidden(
                "`policy.independent_review` is on, and nobody but you has reviewed this request.",
                "Have a reviewer sign it with uni_review_change. "
                "`uni-gate token add NAME --role reviewer` makes one.",
            )

    def _expired_if_due(self, request: Request) -> Request:
        if request.state != "pending" or now() < request.expires_at:
            return request
        with suppress(Conflict):
            return self.register.end(request, "expired", "Nobody decided in time.").request
        return self.requests.get(request.id)


def _require_tree(request: Request, tree: str | None, noun: str) -> None:
    if tree != request.change.tree:
        raise Conflict(
            f"The {noun} does not name this request's tree.",
            "Look at the request again, and send its `tree`.",
        )


def _require_pending(request: Request) -> Request:
    if request.state != "pending":
        raise Conflict.over(request)
    return request
