"""Keeping each request's proof, and the short form of it that every face shows."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from control_plane.config.load import Config
from control_plane.gate.views import ProofView, first_few
from control_plane.record.proof import Proof, summary_of
from control_plane.state.proofs import ProofTable
from control_plane.state.request import Flag, Request
from control_plane.text import counted, one_line

_FLAGGED = {
    "dropped": "{count} passed on the base, and {verb} now missing or skipped: {names}.",
    "broken": "{count} passed on the base, and {verb} failing, unedited, on the changed code: {names}.",
}
_NAMED_IN_A_FLAG = 3


@dataclass
class Proofs:
    config: Config
    table: ProofTable
    on_news: Callable[[str], None]

    @property
    def are_made(self) -> bool:
        return self.config.branch.rehearse and self.config.proof.enabled

    def write(self, request: Request, run: int, proof: Proof) -> None:
        gist = json.dumps({"run": run, "view": _view_of(proof).model_dump()})
        payer = request.proposer if proof.state == "done" else None
        self.table.put(request.id, gist, _as_stored(proof), payer)
        self.on_news(request.id)

    def read(self, request_id: str) -> Proof:
        content = self.table.content(request_id)
        return Proof.read(content) if content else Proof()

    def is_done(self, request_id: str, run: int) -> bool:
        gist = json.loads(self.table.gist(request_id) or "{}")
        return bool(gist.get("run") == run and gist["view"]["state"] == "done")

    def content(self, request_id: str) -> bytes | None:
        """As a landing signs it."""
        return self.table.content(request_id) or (_as_stored(Proof()) if self.are_made else None)

    def view(self, request: Request) -> ProofView | None:
        gist = json.loads(self.table.gist(request.id) or "{}")
        if not (gist or self.are_made):
            return None
        view = ProofView(**gist["view"]) if gist else _view_of(Proof())
        rehearsal = request.rehearsal
        if request.state != "pending" or not self.are_made or (rehearsal and rehearsal.fault):
            return view.model_copy(update={"state": "done"})  # Nothing more will come of it.
        is_current = rehearsal and rehearsal.run and gist.get("run") == rehearsal.run
        return view if is_current else view.model_copy(update={"state": "waiting"})


def flags_of(proof: ProofView, launcher: str) -> Iterator[Flag]:
    for kind, message in _FLAGGED.items():
        if count := getattr(proof.counts, kind):
            names = getattr(proof, kind)[:_NAMED_IN_A_FLAG]
            listed = ", ".join(map(one_line, names)) + (" and others" if count > len(names) else "")
            words = {"count": counted(count, "test"), "verb": "is" if count == 1 else "are", "names": listed}
            yield Flag(kind=kind, path=launcher, message=message.format(**words))


def _as_stored(proof: Proof) -> bytes:
    return proof.model_dump_json(indent=1).encode()


def _view_of(proof: Proof) -> ProofView:
    return ProofView(
        state=proof.state,
        summary=summary_of(proof.counts),
        counts=proof.counts,
        notes=proof.notes,
        turns_green=first_few(proof.turns_green),
        dropped=first_few(proof.dropped),
        broken=first_few(proof.broken),
        unsure=first_few(proof.unsure),
        unnoticed=first_few(proof.unnoticed),
        not_tried=first_few(proof.not_tried),
    )
