"""A request's page, and the pieces that it loads. Every method blocks."""

import shlex
from functools import lru_cache
from typing import Any

from starlette.requests import Request as Call
from starlette.responses import Response

from control_plane.console.answers import if_new, number_in, version_of
from control_plane.console.listing import Text, context_piece, cut_piece
from control_plane.console.painting import paint
from control_plane.console.reading import ROWS_AT_ONCE, Reading, openings, read_request
from control_plane.console.rendering import render
from control_plane.console.results import Results, live_results, results_of
from control_plane.diffs.changed_files import ChangedFile
from control_plane.diffs.names import unquote
from control_plane.errors import GateError
from control_plane.gate.gate import Gate
from control_plane.gate.outputs import RunName
from control_plane.landing.tree import bench_for
from control_plane.state.request import Request
from control_plane.state.requests import UnknownRequest
from control_plane.state.tokens import Caller
from control_plane.text import decode

_READINGS_KEPT, _RESULTS_KEPT = 3, 16
_LAST_LINE = 1 << 40


class RequestPages:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._reading = lru_cache(_READINGS_KEPT)(self._read)
        self._results = lru_cache(_RESULTS_KEPT)(self._read_results)

    def request(self, call: Call, operator: Caller) -> Response:
        request = self._gate.desk.status(call.path_params["id"])
        version, reading = self._version(request), self._reading(request.id)
        batch, documents = reading.batch(0, len(reading.files), 0), list(openings(reading.documents))
        revision = next(openings([reading.texts["revision"]])) if "revision" in reading.texts else None
        paint([*(card.piece for card in batch.cards), *documents, *filter(None, [revision])])
        shown = {"version": version, "batch": batch, "documents": documents, "revision": revision}
        return render("request", **self._standing(request, operator), **shown)

    def news(self, call: Call, operator: Caller) -> Response:
        request = self._gate.desk.status(call.path_params["id"])
        version = self._version(request)
        return if_new(call, version, lambda: render("request_news", **self._standing(request, operator)))

    def names(self, call: Call, _: Caller) -> Response:
        return render("names", reading=self._reading(self._request(call).id))

    def files(self, call: Call, _: Caller) -> Response:
        request = self._request(call)
        reading = self._reading(request.id)
        end = number_in(call, "end", 0, len(reading.files))
        start = number_in(call, "start", 0, end)
        batch = reading.batch(start, end, number_in(call, "wanted", start, end))
        paint([card.piece for card in batch.cards])
        return render("files", request=request, reading=reading, batch=batch)

    def text(self, call: Call, _: Caller) -> Response:
        request, name = self._request(call), call.path_params["name"]
        text = self._receipt(request) if name == "receipt" else self._reading(request.id).texts.get(name)
        if text is None:
            raise _nothing("text")
        piece = cut_piece(text, number_in(call, "start", 0, len(text.body)), ROWS_AT_ONCE)
        paint([piece])
        return render("piece", request=request, piece=piece)

    def context(self, call: Call, _: Caller) -> Response:
        """Unchanged lines between two hunks, which are the same in the base."""
        request, file = self._file(call)
        path = unquote(file.renamed_from or file.path)
        body = decode(self._gate.repository.store.file_at(request.change.base_tree, path) or b"")
        first, new = (number_in(call, name, 1, _LAST_LINE) for name in ("first", "new"))
        end = number_in(call, "end", first, _LAST_LINE) if "end" in call.query_params else None
        piece = context_piece(Text(str(call.path_params["number"]), file.path, body), first, end, new)
        paint([piece])
        return render("context", request=request, piece=piece)

    def image(self, call: Call, _: Caller) -> Response:
        request, file = self._file(call)
        change, store = request.change, self._gate.repository.store
        if call.path_params["side"] == "old":
            content = store.file_at(change.base_tree, unquote(file.renamed_from or file.path))
        else:
            content = bench_for(store, request, self._gate.requests).file_at(change.tree, unquote(file.path))
        if content is None or file.image_type is None:
            raise _nothing("image")
        return Response(content, media_type=file.image_type)

    def _request(self, call: Call) -> Request:
        return self._gate.requests.get(call.path_params["id"])

    def _file(self, call: Call) -> tuple[Request, ChangedFile]:
        request, number = self._request(call), call.path_params["number"]
        files = self._reading(request.id).files
        if number >= len(files):
            raise _nothing("file")
        return request, files[number]

    def _receipt(self, request: Request) -> Text | None:
        receipt = self._gate.outputs.receipt(request)
        return Text("receipt", "receipt.md", decode(receipt)) if receipt else None

    def _read(self, request_id: str) -> Reading:
        requests = self._gate.requests
        request, payload = requests.get(request_id), requests.payload(request_id)
        return read_request(request, payload, self._gate.viewer.texts(request, payload))

    def _read_results(self, request_id: str, run: RunName, _number: int | None) -> Results:
        return results_of(self._gate.outputs, self._gate.requests.get(request_id), run)

    def _live(self, request: Request) -> dict[str, bytes]:
        progress = self._gate.lander.progress.get(request.id)
        return self._gate.rehearser.live_output(request.id) or (progress.output.streams if progress else {})

    def _version(self, request: Request) -> str:
        summary = self._gate.viewer.summary(request)
        return version_of(summary, request, self._live(request), self._gate.repository.tip(summary.branch))

    def _runs(self, request: Request) -> dict[str, Results]:
        """Each finished run that bears on the request now."""
        runs, rehearsal, merge = {}, request.rehearsal, request.merge
        if request.outcome:
            runs["landing"] = self._results(request.id, "landing", None)
        elif rehearsal and rehearsal.run:
            runs["rehearsal"] = self._results(request.id, "rehearsal", rehearsal.run)
        if merge and merge.state == "failed" and merge.run:
            runs["merge"] = self._results(request.id, "merge", merge.run)
        return runs

    def _standing(self, request: Request, operator: Caller) -> dict[str, Any]:
        """The part of a request's page that changes with time."""
        gate, reading = self._gate, self._reading(request.id)
        try:
            runs, receipt, missing = self._runs(request), self._receipt(request), None
        except GateError as error:
            runs, receipt, missing = {}, None, error
        check = ["uni-gate", "verify", request.change.tag, "--key", str(gate.public_key_file)]
        return {
            "operator": operator,
            "request": request,
            "reading": reading,
            "facts": gate.viewer.detail(request, reading.payload),
            "proof": gate.proofs.read(request.id),
            "command": shlex.join(request.change.command),
            "check": shlex.join(check),
            "config": gate.config,
            "runs": runs,
            "live": live_results(self._live(request)),
            "receipt": receipt and cut_piece(receipt, 0, 0),
            "missing_evidence": missing,
        }


def _nothing(noun: str) -> GateError:
    return UnknownRequest(f"The request has no such {noun}.", "Load its page again.")
