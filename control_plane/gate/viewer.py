"""Making the views of a request. Every method blocks."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from control_plane.errors import GateError
from control_plane.gate.lander import Progress
from control_plane.gate.readiness import Readiness
from control_plane.gate.views import Detail, Summary, Texts
from control_plane.git.door import GitFault
from control_plane.git.objects import make_pack
from control_plane.git.repository import Repository
from control_plane.landing.tree import tree_objects
from control_plane.record import format1
from control_plane.record.ledger import last_verdict
from control_plane.record.receipt import review_cautions
from control_plane.recording.known import KnownRecord
from control_plane.state.request import CheckedChange, Payload, Request
from control_plane.text import decode


@dataclass
class Viewer:
    repository: Repository
    known: KnownRecord
    readiness: Readiness
    progress: Mapping[str, Progress]

    def summary(self, request: Request) -> Summary:
        return self.summaries([request])[0]

    def summaries(self, requests: Iterable[Request]) -> list[Summary]:
        obstacles: dict[tuple[object, ...], str | None] = {}

        def obstacle(change: CheckedChange) -> str | None:
            grounds = change.branch, change.base, change.spec, change.launcher, change.review
            if grounds not in obstacles:
                obstacles[grounds] = self.readiness.obstacle(change)
            return obstacles[grounds] or self.readiness.why_tag_is_taken(change)

        return [
            self._summary(each, obstacle(each.change) if each.state == "pending" else None)
            for each in requests
        ]

    def _summary(self, request: Request, obstacle: str | None) -> Summary:
        change, decision = request.change, request.decision
        progress = self.progress.get(request.id) if request.state == "landing" else None
        return Summary(
            request_id=request.id,
            state=request.state,
            proposer=request.proposer,
            branch=self.readiness.branch_of(change),
            created_at=request.created_at.isoformat(timespec="seconds"),
            expires_at=request.expires_at.isoformat(timespec="seconds"),
            **change.model_dump(include={"tag", "base", "tree", "diff_sha", "file_count", "flag_count"}),
            spec_path=change.spec.path,
            red_launcher_path=change.launcher.path,
            review_verdict_path=change.review.path,
            summary=change.bundle,
            approved=bool(decision and decision.approved),
            decided_by=decision.by if decision else None,
            decided_at=decision.at.isoformat(timespec="seconds") if decision else None,
            note=decision.note if decision else None,
            stage=progress.stage if progress else None,
            reason=request.reason or obstacle or (progress.trouble if progress else None),
            how_to_fix=request.how_to_fix,
            **(request.outcome.model_dump() if request.outcome else {}),
        )

    def detail(self, request: Request, payload: Payload) -> Detail:
        change, moved = request.change, None
        tip = self.repository.tip(self.readiness.branch_of(change))
        with suppress(GitFault):  # A pending request's `reason` names the fault.
            moved = self.repository.commits_between(change.base, tip) if tip else None
        return Detail(
            **dict(self.summary(request)),
            files=payload.contents.files,
            flags=payload.contents.flags,
            cautions=cautions_about(change),
            repairs=change.repairs,
            review=change.review,
            command=change.command,
            gate={**change.gate, "last_verdict": self._last_verdict(change.gate["name"])}
            if change.gate
            else None,
            head=tip,
            commits_since_base=moved,
        )

    def texts(self, request: Request, payload: Payload) -> Texts:
        """Not yet safe to show: any character may be in them."""
        change, store, review = request.change, self.repository.store, decode(payload.review)
        if not self.repository.is_whole(change.base):
            return Texts(diff=decode(payload.diff), as_sent=True, spec="", launcher="", review=review)
        is_in_repository = request.outcome and store.has(request.outcome.commit)
        objects = [] if is_in_repository else tree_objects(store, change, payload)
        with store.quarantine(make_pack(store.algorithm, objects) if objects else None) as trial:
            diff = trial.diff_to_read(change.base_tree, change.tree)
        spec, launcher = (
            store.file_at(change.base_tree, each.path) or b"" for each in (change.spec, change.launcher)
        )
        return Texts(
            diff=decode(diff), as_sent=False, spec=decode(spec), launcher=decode(launcher), review=review
        )

    def _last_verdict(self, gate: str) -> str | None:
        try:
            return last_verdict(self.known.ledger(), gate)
        except GateError:
            return "unreadable"


def cautions_about(change: CheckedChange) -> list[str]:
    review = format1.Review(**change.review.model_dump())
    return [*review_cautions(review), *(f"The diff was repaired: {text}." for text in change.repairs)]
