"""The decision API, for operators."""

from typing import Annotated, Any, Literal, TypeVar

from anyio import to_thread
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from control_plane.errors import Refusal
from control_plane.gate import views
from control_plane.gate.gate import Gate
from control_plane.model import MAX_NOTE, State, Verdict
from control_plane.state.tokens import Caller
from control_plane.text import decode, visible
from control_plane.web.access import require_token

Model = TypeVar("Model", bound=BaseModel)


class Listing(BaseModel):
    state: State | None = None
    verdict: Verdict | None = None
    search: str = ""
    before: str = ""
    limit: Annotated[int, Field(gt=0, le=1_000_000)] = 1000


class Waiting(BaseModel):
    wait_seconds: Annotated[float, Field(ge=0, le=3600)] = 0


class DecisionBody(BaseModel):
    decision: Literal["approve", "deny"]
    tree: str | None = None
    note: Annotated[str | None, Field(max_length=MAX_NOTE)] = None


def read_input(model: type[Model], given: bytes | dict[str, str]) -> Model:
    try:
        return model.model_validate_json(given) if isinstance(given, bytes) else model.model_validate(given)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        field = ".".join(map(str, problem["loc"])) or "body"
        raise Refusal(field, f"{field}: {problem['msg']}.", "See docs/api.md.") from error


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
        return JSONResponse({"proposals": [gate.summary(each) for each in found]})

    async def proposal(request: Request) -> Response:
        operator(request)
        seconds = read_input(Waiting, dict(request.query_params)).wait_seconds
        found = await to_thread.run_sync(gate.desk.status, request.path_params["id"])
        async for latest in gate.follow(found, seconds):
            found = latest

        def facts() -> dict[str, Any]:
            return gate.summary(found) | views.detail(gate.repository, found, gate.requests.payload(found.id))

        return JSONResponse(await to_thread.run_sync(facts))

    def texts(request: Request) -> Response:
        operator(request)
        found = gate.requests.get(request.path_params["id"])
        contents = views.texts(gate.repository, found, gate.requests.payload(found.id))
        return JSONResponse({name: visible(decode(content)) for name, content in contents.items()})

    async def decision(request: Request) -> Response:
        holder = operator(request)
        body = read_input(DecisionBody, await request.body())
        filed = await to_thread.run_sync(
            gate.desk.decide,
            holder,
            request.path_params["id"],
            body.decision == "approve",
            body.tree,
            body.note,
        )
        return JSONResponse(gate.summary(filed.request) | {"audit_id": filed.audit_id})

    return [
        Route("/api/proposals", proposals),
        Route("/api/proposals/{id}", proposal),
        Route("/api/proposals/{id}/texts", texts),
        Route("/api/proposals/{id}/decision", decision, methods=["POST"], max_body_size=1 << 16),
    ]
