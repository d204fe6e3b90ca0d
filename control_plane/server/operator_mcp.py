"""The operator MCP server: it hands each call to its tool, and wraps whatever happens in the flat reply."""

import json
import logging
import math
import time
from collections.abc import Sequence
from itertools import count
from typing import Any

import mcp_types as types
from anyio import to_thread
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from starlette.requests import Request

from control_plane.errors import GateError, Refusal
from control_plane.gate.gate import Gate
from control_plane.server.guidance import instructions
from control_plane.server.registry import Answer, Call, Kind, Tool, check_registry
from control_plane.server.sizes import USUAL_ROOM, shortened_to
from control_plane.text import visible
from control_plane.web.access import gate_url
from control_plane.web.agent_programs import is_agent_program
from schemas.calls import meant_for_the_tool
from schemas.replies import OPERATOR_SERVER, VERSION, flat_reply

log = logging.getLogger(__name__)
Context = ServerRequestContext[Any, Request]


def build_mcp(gate: Gate, declared: Sequence[Tool]) -> Server[Any]:
    tools = check_registry(declared)
    listed = {name: _describe(tool) for name, tool in tools.items()}

    async def list_tools(context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        role = context.request and context.request.scope["caller"].role
        return types.ListToolsResult(
            tools=[listed[name] for name, tool in tools.items() if role in tool.roles]
        )

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        tool, steps = tools.get(params.name), count(1)
        if tool is None or context.request is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool. The tools are: {', '.join(tools)}.")

        async def report_progress(message: str) -> None:
            await context.session.report_progress(next(steps), message=message)

        patience = gate.config.server.max_wait_seconds if is_agent_program(context.request) else math.inf
        call = Call(
            gate,
            context.request.scope["caller"],
            gate_url(context.request, gate.config.server),
            report_progress,
            time.monotonic() + patience,
        )
        answer = await _answer(tool, call, meant_for_the_tool(params.arguments))
        return await to_thread.run_sync(_result, gate, tool, answer)

    def nothing(result: Any) -> Any:
        """Some clients ask for prompts and resources without looking at the capabilities."""

        async def handle(*_: object) -> Any:
            return result

        return handle

    return Server(
        OPERATOR_SERVER,
        version=VERSION,
        instructions=instructions(gate.config),
        get_tool_input_schema=lambda name: listed[name].input_schema if name in listed else None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=nothing(types.ListPromptsResult(prompts=[])),
        on_list_resources=nothing(types.ListResourcesResult(resources=[])),
        on_list_resource_templates=nothing(types.ListResourceTemplatesResult(resource_templates=[])),
    )


def _describe(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.kind is Kind.READ_ONLY,
        destructive_hint=False,
        idempotent_hint=True,
        open_world_hint=False,
    )
    schema = tool.arguments.model_json_schema()
    return types.Tool(name=tool.name, description=tool.help, input_schema=schema, annotations=hints)


async def _answer(tool: Tool, call: Call, arguments: dict[str, Any]) -> Answer:
    try:
        if call.caller.role not in tool.roles:
            raise Refusal(
                "token",
                f"A token with the role {call.caller.role} may not call {tool.name}.",
                f"That takes the role {' or '.join(tool.roles)}. uni_repo_status gives the steps for yours.",
            )
        given = tool.read_arguments(arguments)
        return _within(given.room, await tool.handle(call, given))
    except Refusal as refusal:
        audit_id = None
        if tool.kind is Kind.HUMAN_GATED:
            audit_id = await to_thread.run_sync(call.gate.note_refusal, call.caller, refusal)
        data: dict[str, Any] = {"reason": visible(refusal.reason), "failed_field": refusal.failed_field}
        return _within(USUAL_ROOM, Answer(data, "Sec", visible(refusal.how_to_fix), audit_id))
    except GateError as error:
        reason, how_to_fix = error.reason, f"Tell the operator, then call again. {error.how_to_fix}"
    except Exception as error:
        log.exception("tool_failed", extra={"facts": {"tool": tool.name}})
        cause = error.strerror if isinstance(error, OSError) else type(error).__name__
        reason, how_to_fix = (
            f"The gate failed: {cause}.",
            "Ask the operator to read the gate's log, then call again.",
        )
    data = {"state": "error", "reason": reason, "failed_field": None}
    return _within(USUAL_ROOM, Answer(data, "Sec", how_to_fix))


def _within(room: int, answer: Answer) -> Answer:
    return answer._replace(data=shortened_to(room, answer.data))


def _result(gate: Gate, tool: Tool, answer: Answer) -> types.CallToolResult:
    reply = flat_reply(
        tool.name,
        git_commit=gate.tip(),
        help=tool.help,
        docs="docs/agents.md",
        ok=answer.how_to_fix is None,
        **answer._asdict(),
    )
    return types.CallToolResult(
        content=[types.TextContent(text=json.dumps(reply))],
        structured_content=reply,
        is_error=answer.evidence_class == "Sec",
    )
