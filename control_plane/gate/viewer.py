"""Making the views of a request. Every method blocks."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from control_plane.checks.titles import Message
from control_plane.errors import GateError
from control_plane.gate.lander import Progress
from control_plane.gate.merge_views import MergeViews
from control_plane.gate.outputs import Outputs, latest_run
from control_plane.gate.proofs import Proofs, flags_of
from control_plane.gate.readiness import Readiness
from control_plane.gate.rehearser import Rehearser
from control_plane.gate.revisions import earlier_denials, earlier_revisions, since_last_revision
from control_plane.gate.views import Detail, RehearsalView, Summary, Texts
from control_plane.git.door import GitFault
from control_plane.git.repository import Repository
from control_plane.landing.review import review_of
from control_plane.landing.tree import bench_for
from control_plane.record.format2 import Counts
from control_plane.record.ledger import last_verdict
from control_plane.record.receipt import review_cautions
from control_plane.recording.known import KnownRecord
from control_plane.state.request import OPEN_STATES, CheckedChange, Flag, Payload, Request
from control_plane.state.requests import Requests
from control_plane.state.tokens import Tokens
from control_plane.text import decode, quote_path

_DIFFS_KEPT = 2
_REVOKED = "The proposer's token has been revoked since this request was made."


@dataclass
class Viewer:
    repository: Repository
    known: KnownRecord
    readiness: Readiness
    progress: Mapping[str, Progress]
    requests: Requests
    rehearser: Rehearser
    proofs: Proofs
    outputs: Outputs
    tokens: Tokens
    merges: MergeViews

    def __post_init__(self) -> None:
        self._diff_of = lru_cache(_DIFFS_KEPT)(self._derive_diff)  # An agent reads one a page at a time.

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
        rehearsal = self._rehearsal(request)
        return Summary(
            request_id=request.id,
            state=request.state,
            proposer=request.proposer,
            proposer_revoked=request.state in OPEN_STATES
            and self.tokens.was_revoked_since(request.proposer, request.created_at),
            title=change.shown_title,
            branch=self.readiness.branch_of(change),
            topic=request.topic,
            supersedes=request.supersedes,
            rehearsal=rehearsal,
            flag_count=change.flag_count + len(_proof_flags(rehearsal, change)),
            merge=self.merges.of(request, self.readiness.branch_of(change)),
            created_at=request.created_at.isoformat(timespec="seconds"),
            expires_at=request.expires_at.isoformat(timespec="seconds"),
            **change.model_dump(include={"tag", "base", "tree", "diff_sha", "file_count"}),
            spec_path=change.spec.path,
            red_launcher_path=change.launcher.path,
            review_verdict_path=change.review.path if change.review else None,
            summary=change.bundle,
            reviews=request.review_verdicts,
            approved=bool(decision and decision.approved),
            decided_by=decision.by if decision else None,
            decided_at=decision.at.isoformat(timespec="seconds") if decision else None,
            note=decision.note if decision else None,
            stage=progress.stage if progress else None,
            reason=request.reason or obstacle or (progress.trouble if progress else None),
            how_to_fix=request.how_to_fix,
            **(request.outcome.model_dump() if request.outcome else {}),
        )

    def _rehearsal(self, request: Request) -> RehearsalView | None:
        rehearsal, is_on = request.rehearsal, self.rehearser.config.branch.rehearse
        if rehearsal and rehearsal.is_done:
            is_needed = rehearsal.run and rehearsal.verdict != "PASS" and request.state == "pending"
            tail = self.rehearser.runs.archive.tail(rehearsal.run or 0) if is_needed else None
            return RehearsalView(
                state="done",
                verdict=rehearsal.verdict,
                why=rehearsal.why or rehearsal.fault,
                output_tail=tail,
                tests=Counts(**rehearsal.tests) if rehearsal.tests else None,
                failed_tests=rehearsal.failed_tests,
                proof=self.proofs.view(request),
            )
        if self.rehearser.is_running(request.id):
            return RehearsalView(state="running", proof=self.proofs.view(request))
        if is_on and request.state == "pending":
            return RehearsalView(state="waiting", proof=self.proofs.view(request))
        return None

    def detail(self, request: Request, payload: Payload) -> Detail:
        change, moved = request.change, None
        tip = self.repository.tip(self.readiness.branch_of(change))
        with suppress(GitFault):  # A pending request's `reason` names the fault.
            moved = self.repository.commits_between(change.base, tip) if tip else None
        summary = self.summary(request)
        return Detail(
            **dict(summary),
            files=payload.contents.files,
            flags=[*_proof_flags(summary.rehearsal, change), *payload.contents.flags],
            cautions=[*([_REVOKED] if summary.proposer_revoked else []), *cautions_about(request)],
            description=Message.parse(payload.message or "").description,
            signatures=list(request.signatures),
            revisions=list(earlier_revisions(self.requests, request)),
            denials=earlier_denials(self.requests, request),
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
        texts = self._own_texts(request, payload)
        since = None if texts.as_sent else since_last_revision(self.repository, self.requests, request)
        return texts if since is None else texts.model_copy(update={"since_last_revision": decode(since)})

    def _own_texts(self, request: Request, payload: Payload) -> Texts:
        change, reviewed = request.change, review_of(request, payload.review)
        review = decode(reviewed.content) if reviewed else ""
        if not self.repository.is_whole(change.base):
            return Texts(diff=decode(payload.diff), as_sent=True, spec="", launcher="", review=review)
        store = self.repository.store
        spec, launcher = (
            store.file_at(change.base_tree, each.path) or b"" for each in (change.spec, change.launcher)
        )
        return Texts(
            diff=self._diff_of(request.id),
            as_sent=False,
            spec=decode(spec),
            launcher=decode(launcher),
            review=review,
        )

    def _derive_diff(self, request_id: str) -> str:
        request = self.requests.get(request_id)
        with bench_for(self.repository.store, request, self.requests).for_git() as trial:
            return decode(trial.diff_to_read(request.change.base_tree, request.change.tree))

    def part(self, request: Request, name: str) -> str:
        """One text of a request by its name, which is empty if there is none yet."""
        if name in ("diff", "spec", "launcher", "review"):
            return str(getattr(self._own_texts(request, self.requests.payload(request.id)), name))
        if name == "description":
            return Message.parse(self.requests.payload(request.id).message or "").description
        if name == "proof":
            return decode(self.proofs.content(request.id) or b"")
        if name == "receipt":
            return decode(self.outputs.receipt(request))
        return decode(self.outputs.of(request, latest_run(request), name))

    def _last_verdict(self, gate: str) -> str | None:
        try:
            return last_verdict(self.known.ledger(), gate)
        except GateError:
            return "unreadable"


def _proof_flags(rehearsal: RehearsalView | None, change: CheckedChange) -> list[Flag]:
    proof = rehearsal.proof if rehearsal else None
    return list(flags_of(proof, quote_path(change.launcher.path))) if proof else []


def cautions_about(request: Request) -> list[str]:
    change, reviewed = request.change, review_of(request, b"")
    cautions = review_cautions(reviewed.review) if reviewed else []
    return [*cautions, *(f"The diff was repaired: {text}." for text in change.repairs)]
