"""The programs that agents run in. They start OAuth at a 401, and may give up on a call after a minute."""

from starlette.requests import Request

# `node` and `undici` stand for every client on the TypeScript SDK, such as Gemini CLI and mcp-remote.
_NAMES = ("claude-code/", "codex-mcp-client/", "node", "undici", "bun/", "cursor", "visual studio code")


def is_agent_program(request: Request) -> bool:
    """By its own word, so this decides only how it is answered, and never what it may do."""
    return request.headers.get("user-agent", "").lower().startswith(_NAMES)
