"""Turning the configured sources into findings. What was not seen is named, and never made up."""

import asyncio
from collections.abc import Awaitable
from typing import Any, get_args

from pydantic import BaseModel

from control_plane.config.status import Component, StatusConfig
from control_plane.errors import GateError
from control_plane.git.repository import Branch, Repository
from control_plane.publishing import allowlists, sources
from control_plane.publishing.sources import SourceFault
from schemas.public_folder import Finding
from schemas.replies import flat_reply, timestamp

TEMPLATES = "viewer/runtime/templates.json"


def self_audit_help(config: StatusConfig) -> str:
    text = (
        "The gate's own state: the branch's tip, the ledger's SHA-256, the evidence head, "
        "landings by verdict, "
        "the sandbox kind and the public key."
    )
    if config.colony_url or config.colony_gate_command:
        text += (
            " Also what the colony reports of itself. `novelty_gain` is an information-gain term, "
            "not a felt state."
        )
    return text


def find_scenes(repository: Repository, branch: Branch) -> Finding:
    try:
        data = repository.read_file(branch, TEMPLATES, sources.MAX_SOURCE_BYTES)
        if data is None:
            return {"reason": f"The repository has no {TEMPLATES}."}
        return {"result": {"scenes": allowlists.scene_names(sources.parse_json(data))}}
    except SourceFault as fault:
        return {"reason": f"{TEMPLATES} {fault}."}
    except GateError as error:
        return {"reason": error.reason}
    except OSError:
        return {"reason": f"{TEMPLATES} cannot be read."}


async def find_health(config: StatusConfig) -> Finding:
    if not config.health:
        return {"reason": "No health address is configured."}
    answers = await asyncio.gather(*map(sources.is_up, config.health.values()))
    finding: Finding = {
        "result": {
            name: "up" if up else "unreachable" if name == "node2" else "down"
            for name, up in zip(config.health, answers, strict=True)
        }
    }
    if unknown := [name for name in get_args(Component) if name not in config.health]:
        finding["reason"] = f"No health address is configured for {', '.join(unknown)}."
    return finding


async def find_show_state(config: StatusConfig, repository: Repository, scenes: Finding) -> Finding:
    source = config.show_state
    if not source:
        return {"reason": "No show-state source is configured."}
    if "result" not in scenes:
        return {"reason": f"The program scene cannot be checked. {scenes['reason']}"}
    try:
        is_url = "://" in source
        document = await (
            sources.fetch_json(source) if is_url else sources.read_json(repository.root / source)
        )
        return {
            "result": allowlists.show_state(document, config.show_state_pointers, scenes["result"]["scenes"])
        }
    except SourceFault as fault:
        return {"reason": f"The show-state source {fault}."}


async def find_colony(config: StatusConfig, repository: Repository) -> Finding:
    """The colony's part of the self-audit: what each source said, or why it did not."""
    fields: dict[str, Any] = {}
    faults = []

    async def ask(source: str, answer: Awaitable[object], model: type[BaseModel], key: str | None) -> None:
        try:
            allowed = allowlists.allowed_fields(model, await answer)
            fields.update({key: allowed} if key else allowed)
        except SourceFault as fault:
            faults.append(f"{source} {fault}.")

    def fetch(path: str, model: type[BaseModel], key: str | None) -> Awaitable[None]:
        url = str(config.colony_url).rstrip("/") + path
        return ask(f"The colony's {path}", sources.fetch_json(url), model, key)

    questions = []
    if config.colony_url:
        questions.append(fetch("/internal/self_audit", allowlists.ColonyAudit, None))
        questions.append(fetch("/producer/health", allowlists.Phoenix, "phoenix"))
    if config.colony_gate_command:
        output = sources.run_for_json(config.colony_gate_command, repository.root)
        questions.append(ask("The colony gate command", output, allowlists.ColonyGate, "colony_gate"))
    await asyncio.gather(*questions)
    finding: Finding = {"result": dict(sorted(fields.items()))}
    if faults:
        finding["reason"] = " ".join(sorted(faults))
    return finding


def self_audit_reply(gate: dict[str, Any], colony: Finding, config: StatusConfig) -> dict[str, Any]:
    reason = colony.get("reason")
    data = {"gate": gate, "generated_at": timestamp()} | colony.get("result", {})
    return flat_reply(
        "uni_self_audit",
        ok=not reason,
        data=data | ({"reason": reason} if reason else {}),
        evidence_class="pending" if reason else "C",
        git_commit=gate["head"],
        help=self_audit_help(config),
        docs="docs/status.md",
        how_to_fix=reason and "Start the source that `reason` names, or correct it in the `[status]` config.",
    )
