"""How a tool is declared, and the start-up check that no declaration is unsafe."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from control_plane.errors import Refusal
from control_plane.gate.gate import Gate
from control_plane.server.sizes import USUAL_ROOM
from control_plane.state.tokens import Caller, Role
from control_plane.text import one_line


class Kind(Enum):
    READ_ONLY = "read-only"
    UNGATED = "ungated"
    HUMAN_GATED = "human-gated"


class Arguments(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)

    @property
    def room(self) -> int:
        """How large the reply's data may be."""
        return USUAL_ROOM


class Call(NamedTuple):
    gate: Gate
    caller: Caller
    gate_url: str  # As the caller reaches it.
    report_progress: Callable[[str], Awaitable[None]]
    deadline: float  # By `time.monotonic`: when its client's patience ends.


class Answer(NamedTuple):
    data: dict[str, Any]
    evidence_class: str = "C"
    how_to_fix: str | None = None  # Set exactly when the answer is not ok.
    audit_id: str | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    kind: Kind
    roles: tuple[Role, ...]
    help: str
    arguments: type[Arguments]
    handle: Callable[[Call, Any], Awaitable[Answer]]
    changes_repository: bool = False

    def read_arguments(self, given: dict[str, Any]) -> Arguments:
        try:
            return self.arguments.model_validate(given)
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            field = one_line(str(problem["loc"][0])[:100])
            wrong = {"missing": "is missing", "extra_forbidden": "is unknown"}.get(
                problem["type"], f"is wrong: {problem['msg'].lower().replace('dictionary', 'JSON object')}"
            )
            expected = ", ".join(self.arguments.model_fields) or "no arguments"
            raise Refusal(
                field,
                f"The argument {field} {wrong}.",
                f"Call {self.name} with {expected}, as its input schema says.",
            ) from error


def check_registry(tools: Sequence[Tool]) -> dict[str, Tool]:
    for tool in tools:
        if not isinstance(tool.kind, Kind) or not tool.help or not tool.roles:
            raise RuntimeError(f"The tool {tool.name} lacks a kind, roles or help.")
        if tool.changes_repository and tool.kind is not Kind.HUMAN_GATED:
            raise RuntimeError(f"The tool {tool.name} changes the repository, so it must be human-gated.")
        if tool.changes_repository and "reviewer" in tool.roles:
            raise RuntimeError(f"The tool {tool.name} changes the repository, so no reviewer may call it.")
    by_name = {tool.name: tool for tool in tools}
    if len(by_name) != len(tools):
        raise RuntimeError("A tool is declared twice.")
    return by_name
