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


def describe(error: BaseException) -> str:
    """The cause and the next step in one text."""
    return f"{error} {error.how_to_fix}" if isinstance(error, GateError) else repr(error)
