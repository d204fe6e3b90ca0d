"""The guards in front of the application, driven over ASGI."""

import asyncio

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from control_plane.errors import Forbidden, GateError, Refusal
from control_plane.state.requests import Conflict, UnknownRequest
from control_plane.web.access import GuardedMcp, KnownHostsOnly, error_response, host_rules, status_of

MAX_BODY = 10


@pytest.fixture
def ask(tokens):
    async def tools(scope, receive, send):
        await JSONResponse(scope["caller"].name)(scope, receive, send)

    routes = [Route("/mcp", GuardedMcp(tools, tokens, MAX_BODY, 5)), Route("/healthz", JSONResponse({}))]
    app = Starlette(routes=routes, exception_handlers={GateError: error_response})
    transport = httpx2.ASGITransport(KnownHostsOnly(app, host_rules(["gate.test"])))

    async def ask(path, body, headers):
        async with httpx2.AsyncClient(transport=transport, base_url="http://gate.test") as client:
            return await client.request("GET", path, content=body, headers=headers)

    return lambda path="/mcp", body=None, **headers: asyncio.run(ask(path, body, headers))


@pytest.mark.parametrize(
    ("role", "status"), [("agent", 200), ("operator", 200), ("reviewer", 200), ("metrics", 403)]
)
def test_only_agents_operators_and_reviewers_reach_the_tools_and_under_their_own_name(
    tokens, ask, role, status
):
    reply = ask(authorization=f"bEARER {tokens.add('caller', role)}")
    assert (reply.status_code, reply.json() == "caller") == (status, status == 200)
    assert "www-authenticate" not in reply.headers


@pytest.mark.parametrize("header", ["", "{}", "Basic {}", "Token {}", "Bearer", "Bearer {}x"])
def test_anything_but_a_known_bearer_token_is_challenged(tokens, ask, header):
    reply = ask(authorization=header.format(tokens.add("a", "agent")))
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


def test_a_call_is_refused_from_one_byte_past_the_limit(tokens, ask):
    header = f"Bearer {tokens.add('a', 'agent')}"
    fits, too_large = (ask(body=b"x" * size, authorization=header) for size in (MAX_BODY, MAX_BODY + 1))
    assert (fits.status_code, too_large.status_code) == (200, 413)
    assert too_large.json()["error"]["code"] == -32600


@pytest.mark.parametrize("path", ["/", "/api", "/healthz/x", "/mcp"])
def test_a_foreign_host_or_origin_reaches_nothing_but_the_health_check(ask, path):
    assert ask(path, host="gate.test.other.test").status_code == 421
    assert ask(path, origin="https://other.test").status_code == 403
    assert ask("/healthz", host="other.test").status_code == 200


@pytest.mark.parametrize("host", ["gate.test", "gate.test:8443", "localhost:1", "127.0.0.1", "[::1]:1"])
def test_the_gate_s_own_names_pass_on_any_port(ask, host):
    assert ask(host=host, origin=f"https://{host}").status_code == 401


def test_each_kind_of_error_has_its_status():
    kinds = (Refusal, Forbidden, UnknownRequest, Conflict, GateError)
    assert [status_of(kind.__new__(kind)) for kind in kinds] == [400, 403, 404, 409, 503]
