"""Picking a sandbox for a command, and making it usable."""

from control_plane.cli.terminal import note
from control_plane.config.load import Config
from control_plane.config.sandbox import SandboxKind
from control_plane.errors import GateError
from control_plane.sandboxes.choice import pick_sandbox, set_up


def with_sandbox(config: Config, asked: SandboxKind | None) -> Config:
    """The config with a sandbox that is set up: the one asked for, the one configured, or the best here."""

    chosen = asked or (config.sandbox.kind if "kind" in config.sandbox.model_fields_set else None)
    config = config.model_copy(
        update={"sandbox": config.sandbox.model_copy(update={"kind": chosen or pick_sandbox()})}
    )
    try:
        set_up(config, note)
    except GateError as error:
        if chosen or config.sandbox.kind == "bwrap":
            raise
        note(f"{error.reason} Trying bwrap instead.", "yellow")
        return with_sandbox(config, "bwrap")
    return config
