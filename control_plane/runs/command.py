"""Which command starts a launcher."""

import codecs
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from control_plane.config.sandbox import LauncherConfig
from control_plane.errors import GateError
from control_plane.git.objects import EXECUTABLE
from control_plane.git.reader import TreeReader

DEFAULT_COMMANDS = {
    "*.sh": ["bash"],
    "*.py": ["python3"],
    "*.exs": ["elixir"],
    "*.js": ["node"],
    "*.cjs": ["node"],
    "*.mjs": ["node"],
}
_LONGEST_LINE = 255  # The kernel silently drops the rest.
_BEHIND_A_MARK = (codecs.BOM_UTF8 + b"#!", *("\ufeff#!".encode(name) for name in ("utf-16-le", "utf-16-be")))


def command_for(store: TreeReader, tree: str, path: str, config: LauncherConfig) -> list[str]:
    entry = store.entry_at(tree, path)
    if entry is None or not entry.is_regular_file:
        raise GateError("the launcher is not a file in the tree", "Commit the launcher first.")
    argument = f"./{path}"  # So that no name is taken for an option.
    command = (
        _matching(path, config.commands)
        or interpreter_command(store.read(entry.oid))
        or _matching(path, DEFAULT_COMMANDS)
    )
    if command:
        return [*command, argument]
    if entry.mode == EXECUTABLE:
        return [argument]
    raise GateError(
        "no command is configured for the launcher",
        "Use a launcher that starts with a `#!` line, is executable or matches "
        f"{', '.join([*config.commands, *DEFAULT_COMMANDS])}, "
        "or ask the operator to add its glob to [launcher.commands].",
    )


def interpreter_command(script: bytes) -> list[str]:
    """The interpreter and its one optional argument, as the kernel reads a `#!` line. Empty without one."""
    if script.startswith(_BEHIND_A_MARK):
        raise _unusable("starts with a byte order mark", "Save it as UTF-8 without the mark")
    if not script.startswith(b"#!"):
        return []
    line = script.partition(b"\n")[0]
    if b"\r" in line:
        raise _unusable("holds a carriage return", "Save it with LF line endings, not CRLF")
    if len(line) > _LONGEST_LINE:
        raise _unusable(f"is longer than {_LONGEST_LINE} bytes", "Shorten the line")
    text = line[2:].decode(errors="replace").strip(" \t")
    if "\0" in text or "\ufffd" in text:
        raise _unusable("is not plain text in UTF-8", "Correct the line")
    if not text:
        return []
    interpreter, *argument = re.split(r"[ \t]+", text, maxsplit=1)
    # The kernel never searches PATH.
    return [interpreter if "/" in interpreter else f"./{interpreter}", *argument]


def _matching(path: str, commands: Mapping[str, list[str]]) -> list[str]:
    return next((each for glob, each in commands.items() if fnmatchcase(path.lower(), glob.lower())), [])


def _unusable(cause: str, fix: str) -> GateError:
    return GateError(
        f"the launcher's `#!` line {cause}, so the system would not run it as written",
        f"{fix} and commit it, or ask the operator to add its glob to [launcher.commands].",
    )
