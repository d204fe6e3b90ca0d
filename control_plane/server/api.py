"""The decision API, for operators."""

from collections.abc import Callable
from typing import Annotated

from anyio import to_thread
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from control_plane.diffs.names import is_prose
from control_plane.gate.events import Event
from control_plane.gate.gate import Gate
from control_plane.state.history import Filters
from control_plane.state.request import Request as GateRequest
from control_plane.state.tokens import Caller
from control_plane.text import visible
from control_plane.web.access import require_token
from control_plane.web.input import DecisionBody, read_input


class Listing(Filters):
    before: str = ""
    limit: Annotated[int, Field(gt=0, le=1_000_000)] = 1000


class Waiting(BaseModel):
    wait_seconds: Annotated[float, Field(ge=0, le=3600)] = 0


def api_routes(gate: Gate) -> list[Route]:
    def operator(request: Request) -> Caller:
        return require_token(request, gate.tokens, "operator")

    def proposals(request: Request) -> Response:
        operator(request)
        asked = read_input(Listing, {key: value for key, value in request.query_params.items() if value})
        if asked.state == "pending":  # All of them, the oldest first, once those that are due have expired.
            found = gate.history.find(asked, len(gate.desk.pending()) + asked.limit)
            return JSONResponse({"proposals": listed(found.requests[::-1])})
        found = gate.history.find(asked, asked.limit, asked.before)
        return JSONResponse({"proposals": listed(found.requests), "total": found.total})

    def listed(requests: list[GateRequest]) -> list[object]:
        return [each.model_dump() for each in gate.viewer.summaries(requests)]

    def asked_about(request: Request) -> tuple[GateRequest, float]:
        operator(request)
        seconds = read_input(Waiting, dict(request.query_params)).wait_seconds
        return gate.desk.status(request.path_params["id"]), seconds

    def in_detail(request_id: str) -> Response:
        detail = gate.viewer.detail(gate.requests.get(request_id), gate.requests.payload(request_id))
        return JSONResponse(detail.model_dump(mode="json"))

    async def proposal(request: Request) -> Response:
        found, seconds = await to_thread.run_sync(asked_about, request)
        if seconds:
            async for _ in gate.follow(found.id, seconds):
                pass
        return await to_thread.run_sync(in_detail, found.id)

    def parts(*names: str) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            operator(request)
            found = gate.requests.get(request.path_params["id"])
            return JSONResponse({name: visible(gate.viewer.part(found, name)) for name in names})

        return answer

    def acting(act: Callable[[Caller, GateRequest], Event | None]) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            caller, found = operator(request), gate.desk.status(request.path_params["id"])
            event = act(caller, found)
            summary = gate.viewer.summary(event.request if event else found)
            return JSONResponse(summary.model_dump() | {"audit_id": event and event.audit_id})

        return answer

    def texts(request: Request) -> Response:
        operator(request)
        found = gate.requests.get(request.path_params["id"])
        contents = gate.viewer.texts(found, gate.requests.payload(found.id))
        prose = {"spec": is_prose(found.change.spec.path), "review": True}
        shown = {
            name: visible(text, prose=prose.get(name, False))
            for name, text in contents
            if isinstance(text, str)
        }
        return JSONResponse(contents.model_dump() | shown)

    def decide(request: Request, body: bytes) -> Response:
        caller, asked = operator(request), read_input(DecisionBody, body)
        approve = asked.decision == "approve"
        handled = gate.desk.decide(caller, request.path_params["id"], approve, asked.tree, asked.note)
        return JSONResponse(
            gate.viewer.summary(handled.request).model_dump() | {"audit_id": handled.audit_id}
        )

    async def decision(request: Request) -> Response:
        return await to_thread.run_sync(decide, request, await request.body())

    return [
        Route("/api/proposals", proposals),
        Route("/api/proposals/{id}/texts", texts),
        Route("/api/proposals/{id}/decision", decision, methods=["POST"], max_body_size=1 << 16),
        Route("/api/proposals/{id}/output", parts("stdout", "stderr")),
        Route("/api/proposals/{id}/receipt", parts("receipt")),
        Route("/api/proposals/{id}/rerun", acting(gate.rehearser.rerun), methods=["POST"]),
        Route("/api/proposals/{id:path}/merge", acting(gate.merges.enqueue), methods=["POST"]),
        Route("/api/proposals/{id:path}", proposal),
    ]
