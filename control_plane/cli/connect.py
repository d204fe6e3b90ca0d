"""`connect`: what an agent's client needs. The token itself is never printed."""

import json
import shlex
from typing import Annotated, Literal

import typer

from control_plane.cli.options import HERE, Json, Repo
from control_plane.cli.terminal import print_json, say
lazy from control_plane.cli.client import gate_address

ClientName = Literal["claude-code", "claude", "codex", "gemini", "gemini-cli", "cursor", "vscode", "stdio"]
_TOKEN = "UNI_GATE_AGENT_TOKEN"
_HEADER = f"Authorization: Bearer ${{{_TOKEN}}}"
_PAGED_TOOLS = ("uni_read_change", "uni_check_change", "approvals_pending")
_MCP_REMOTE = "mcp-remote@0.18.3"  # It is handed the token, so it is the version that the tests run.


def connect(
    client: Annotated[
        ClientName, typer.Argument(case_sensitive=False, help="`stdio` suits any other client.")
    ],
    url: Annotated[str | None, typer.Option(help="The gate's address, as the agent reaches it.")] = None,
    repo: Repo = HERE,
    as_json: Json = False,
) -> None:
    """Print a client's settings, and a passage for AGENTS.md."""
    address = gate_address(repo, url)
    where, settings = _settings(client, f"{address}/prod-mcp")
    passage = _passage(address)
    if as_json:
        return print_json(
            {"where": where, "settings": settings, "token_variable": _TOKEN, "agents_md": passage}
        )
    say(f"Give the agent a token in {_TOKEN}. `uni-gate token add NAME --role agent` makes one.", "bold")
    say(f"\n{where}\n", "bold")
    say(settings)
    say("\nAdd this to the repository's AGENTS.md:\n", "bold")
    return say(passage)


def _settings(client: ClientName, url: str) -> tuple[str, str]:
    def in_file(path: str, server: dict[str, object], key: str = "mcpServers") -> tuple[str, str]:
        return f"Put this in {path}:", json.dumps({key: {"uni-gate": server}}, indent=2)

    def by_command(program: str) -> tuple[str, str]:
        # Quoted, so that the client stores the variable's name and not the token.
        server = shlex.join(["uni-gate", url, "--header", _HEADER])
        return "Run this:", f"{program} mcp add --scope user --transport http {server}"

    def headers(variable: str) -> dict[str, object]:
        return {"headers": {"Authorization": f"Bearer {variable}"}}

    match client:
        case "claude-code" | "claude":
            return by_command("claude")
        case "codex":
            lines = [
                "[mcp_servers.uni-gate]",
                f"url = {json.dumps(url, ensure_ascii=False)}",
                f'bearer_token_env_var = "{_TOKEN}"',
                # For a model that it does not know, Codex cuts the middle out of a full page.
                *(f"tools.{tool}.output_token_limit = 10000" for tool in _PAGED_TOOLS),
            ]
            return "Put this in ~/.codex/config.toml:", "\n".join(lines)
        case "gemini" | "gemini-cli":
            return by_command("gemini")
        case "cursor":
            return in_file("~/.cursor/mcp.json", {"url": url} | headers(f"${{env:{_TOKEN}}}"))
        case "vscode":
            return in_file(
                ".vscode/mcp.json", {"type": "http", "url": url} | headers(f"${{env:{_TOKEN}}}"), "servers"
            )
        case "stdio":
            words = ["-y", _MCP_REMOTE, url, "--header", _HEADER, "--no-oauth"]
            plain = ["--allow-http"] if url.startswith("http:") else []
            return in_file("the client's MCP settings", {"command": "npx", "args": words + plain})


def _passage(address: str) -> str:
    scheme, _, rest = address.partition("://")
    return f"""\
## Changing this repository

Every change goes through uni-gate, and a human approves it. Call its tool `uni_repo_status` first.
If that gives no `clone_url`, follow its `steps` instead of these.

1. Clone with `git clone "{scheme}://agent:${_TOKEN}@{rest}/git" work`, and commit your change.
2. Push with `git push origin HEAD:refs/for/BRANCH/TOPIC`. To revise it, push to the same topic again.
3. Call `approvals_status` with `wait_seconds`, and do as it says, until `merge.state` is `merged`."""
