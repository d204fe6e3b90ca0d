"""The MCP server around the tools."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import mcp.types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from public_mcp.folder import PublicFolder
from public_mcp.markers import require_read_only
from public_mcp.tools import Tool, refusal
from schemas.calls import meant_for_the_tool
from schemas.replies import PUBLIC_SERVER, VERSION

_INSTRUCTIONS = (
    "The read-only public record of a uni-gate: its ledger, receipts and signed attestations. "
    "Tool calls are rate-limited per source: after HTTP 429, wait for Retry-After."
)


def build_server(folder: PublicFolder, tools: Sequence[Tool]) -> Server[Any]:
    require_read_only(tools)
    by_name = {tool.__name__: (tool, _arguments_of(tool)) for tool in tools}
    schemas = {name: arguments.model_json_schema() for name, (_, arguments) in by_name.items()}
    listing = [
        types.Tool(
            name=name,
            description=" ".join(str(tool.__doc__).split()),
            input_schema=schemas[name],
            annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
        )
        for name, (tool, _) in by_name.items()
    ]

    async def call_tool(
        _: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tool, arguments = by_name[call.name]  # The guard has answered every other name with 404.
        try:
            given = arguments.model_validate(meant_for_the_tool(call.arguments))
        except ValidationError as error:
            first = error.errors()[0]
            wrong = "is unknown" if first["type"] == "extra_forbidden" else f"is not valid: {first['msg']}"
            takes = f"{call.name} takes {', '.join(arguments.model_fields) or 'no arguments'}."
            reply = refusal(folder, f"The argument {first['loc'][0]!r:.60} {wrong}. {takes}")
        else:
            reply = await tool(folder, **vars(given))
        return types.CallToolResult(
            content=[types.TextContent(text=to_json(reply).decode())],
            structured_content=reply,
            is_error=reply.get("envelope", reply)["evidence_class"] == "Sec",
        )

    server = Server(
        PUBLIC_SERVER,
        version=VERSION,
        instructions=_INSTRUCTIONS,
        get_tool_input_schema=schemas.get,
        on_call_tool=call_tool,
        on_list_tools=_always(types.ListToolsResult(tools=listing)),
        # Some clients, the conformance suite among them, take it as a fault if these lists are missing.
        on_list_prompts=_always(types.ListPromptsResult(prompts=[])),
        on_list_resources=_always(types.ListResourcesResult(resources=[])),
        on_list_resource_templates=_always(types.ListResourceTemplatesResult(resource_templates=[])),
    )
    server.middleware.clear()  # The default opens a trace span per call, which nothing here exports.
    return server


def _always[Result](result: Result) -> Callable[[object, object], Awaitable[Result]]:
    async def handler(_context: object, _params: object) -> Result:
        return result

    return handler


def _arguments_of(tool: Tool) -> type[BaseModel]:
    _folder, *parameters = inspect.signature(tool).parameters.values()
    fields: dict[str, Any] = {
        parameter.name: (
            parameter.annotation,
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for parameter in parameters
    }
    return create_model(tool.__name__, __config__=ConfigDict(extra="forbid"), **fields)
