"""Which command starts a launcher."""

from fnmatch import fnmatchcase

from control_plane.config.sandbox import LauncherConfig
from control_plane.errors import GateError
from control_plane.git.objects import EXECUTABLE
from control_plane.git.store import ObjectStore

DEFAULT_COMMANDS = {
    "*.sh": ["bash"],
    "*.py": ["python3"],
    "*.exs": ["elixir"],
    "*.js": ["node"],
    "*.cjs": ["node"],
    "*.mjs": ["node"],
}


def command_for(store: ObjectStore, tree: str, path: str, config: LauncherConfig) -> list[str]:
    entry = store.entry_at(tree, path)
    if entry is None or not entry.is_regular_file:
        raise GateError("the launcher is not a file in the tree", "Commit the launcher first.")
    argument = f"./{path}"  # So that no name is taken for an option.
    for glob, command in [*config.commands.items(), *DEFAULT_COMMANDS.items()]:
        if fnmatchcase(path.lower(), glob.lower()):
            return [*command, argument]
    if entry.mode == EXECUTABLE:
        return [argument]
    raise GateError(
        "no command is configured for the launcher",
        f"Use a launcher that is executable or matches {', '.join([*config.commands, *DEFAULT_COMMANDS])}, "
        "or ask the operator to add its glob to [launcher.commands].",
    )
