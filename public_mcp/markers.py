"""The markers that say whether a tool changes anything, and the start-up check on them."""

from collections.abc import Callable, Iterable
from typing import Any


class ReadOnly:
    def __call__[Tool: Callable[..., Any]](self, tool: Tool) -> Tool:
        vars(tool)["read_only"] = True
        return tool


def Mutates[Tool: Callable[..., Any]](tool: Tool) -> Tool:
    vars(tool)["mutates"] = True
    return tool


def require_read_only(tools: Iterable[Callable[..., Any]]) -> None:
    for tool in tools:
        if vars(tool).get("mutates"):
            raise RuntimeError(f"{tool.__name__} is marked @Mutates, and the public server only reads.")
        if not vars(tool).get("read_only"):
            raise RuntimeError(f"{tool.__name__} lacks the @ReadOnly() marker that a public tool needs.")
