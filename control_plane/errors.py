"""Errors that a person or an agent can act on."""


class GateError(Exception):
    """A failure with its cause and the next step."""

    def __init__(self, reason: str, how_to_fix: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.how_to_fix = how_to_fix


class Refusal(GateError):
    """Input that failed a check before any human was asked."""

    def __init__(self, failed_field: str, reason: str, how_to_fix: str) -> None:
        super().__init__(reason, how_to_fix)
        self.failed_field = failed_field


class SandboxFault(GateError):
    """The infrastructure failed, so there is no verdict: neither a PASS nor a FAIL."""


class Forbidden(GateError):
    """The token is valid, but its holder may not do this."""


def explain(error: BaseException) -> tuple[str, str]:
    """The cause and the next step. A bug's own words might hold anything, so they are left to the log."""
    if isinstance(error, GateError):
        return error.reason, error.how_to_fix
    if isinstance(error, OSError):
        return f"{error}.", "Check the disks' space and permissions."
    return (
        f"The gate failed unexpectedly, with {type(error).__name__}.",
        "The operator finds more in the gate's log.",
    )


def describe(error: BaseException) -> str:
    return " ".join(explain(error))
