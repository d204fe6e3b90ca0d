"""The decision API, for operators."""

from typing import Annotated

from anyio import to_thread
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from control_plane.gate.gate import Gate
from control_plane.state.request import Request as GateRequest
from control_plane.state.request import State, Verdict
from control_plane.state.tokens import Caller
from control_plane.text import visible
from control_plane.web.access import require_token
from control_plane.web.input import DecisionBody, read_input


class Listing(BaseModel):
    state: State | None = None
    verdict: Verdict | None = None
    search: str = ""
    before: str = ""
    limit: Annotated[int, Field(gt=0, le=1_000_000)] = 1000


class Waiting(BaseModel):
    wait_seconds: Annotated[float, Field(ge=0, le=3600)] = 0


def api_routes(gate: Gate) -> list[Route]:
    def operator(request: Request) -> Caller:
        return require_token(request, gate.tokens, "operator")

    def proposals(request: Request) -> Response:
        operator(request)
        asked = read_input(Listing, dict(request.query_params))
        if asked.state == "pending":
            found = gate.desk.pending()
        else:
            found = gate.requests.history(
                asked.limit, [asked.state or ""], asked.verdict or "", asked.search, asked.before
            )
        return JSONResponse({"proposals": [each.model_dump() for each in gate.viewer.summaries(found)]})

    def asked_about(request: Request) -> tuple[GateRequest, float]:
        operator(request)
        seconds = read_input(Waiting, dict(request.query_params)).wait_seconds
        return gate.desk.status(request.path_params["id"]), seconds

    def in_detail(found: GateRequest) -> Response:
        return JSONResponse(gate.viewer.detail(found, gate.requests.payload(found.id)).model_dump())

    async def proposal(request: Request) -> Response:
        found, seconds = await to_thread.run_sync(asked_about, request)
        async for latest in gate.follow(found, seconds):
            found = latest
        return await to_thread.run_sync(in_detail, found)

    def texts(request: Request) -> Response:
        operator(request)
        found = gate.requests.get(request.path_params["id"])
        contents = gate.viewer.texts(found, gate.requests.payload(found.id))
        return JSONResponse(
            {name: visible(each) if isinstance(each, str) else each for name, each in contents}
        )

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
        Route("/api/proposals/{id}", proposal),
        Route("/api/proposals/{id}/texts", texts),
        Route("/api/proposals/{id}/decision", decision, methods=["POST"], max_body_size=1 << 16),
    ]
