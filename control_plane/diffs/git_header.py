"""The header that git writes, from `diff --git` to `+++`. All that it says must agree."""

import re

from control_plane.diffs.names import NO_FILE, QUOTED, USE_PREFIXES, odd_ones, require_relative, unquote
from control_plane.diffs.sections import Action, Lines, Section, refusal
from control_plane.errors import Refusal
from control_plane.git.objects import EXECUTABLE, FILE, LINK, SUBMODULE

START = "diff --git "
_FIELD = re.compile(
    r"(---|\+\+\+|(?:old|new|new file|deleted file) mode|(?:copy|rename) (?:from|to)"
    r"|(?:(?:dis)?similarity )?index) (.*)"
)
_INDEX = re.compile(r"(\w*)\.\.(\w*)(?: (\d+))?")
_ACTIONS: dict[str, Action] = {
    "new file mode": "create",
    "deleted file mode": "delete",
    "rename from": "rename",
    "rename to": "rename",
    "copy from": "copy",
    "copy to": "copy",
}
_GITS_OWN_PREFIXES = set("abciwo12")  # a/ and b/, and those of diff.mnemonicPrefix
_LONGEST_LINE = 32768


def take_header_line(lines: Lines) -> str:
    number, line = lines.number, lines.take()
    if "\r" in line:
        raise refusal(
            "A header has a CRLF line ending, but not every line of the diff has",
            "Send the diff with the line endings that git wrote: LF on every header.",
            line=number,
        )
    if len(line) > _LONGEST_LINE:
        raise refusal("A header is too long to name a file", line=number)
    return line


def read_git_header(lines: Lines) -> Section:
    line = lines.number
    names = take_header_line(lines).removeprefix(START)
    fields: dict[str, str] = {}
    while "+++" not in fields and (found := _FIELD.match(lines.peek())):
        if found[1] in fields:
            raise refusal(f"The header has two `{found[1]}` lines", line=lines.number)
        take_header_line(lines)
        fields[found[1]] = found[2]
    actions = {action for key, action in _ACTIONS.items() if key in fields} or {"edit"}
    if len(actions) > 1:
        raise refusal(f"The header says both to {' and to '.join(sorted(actions))} a file", line=line)
    section = _name_section(names, actions.pop(), fields, line)
    _read_modes_and_ids(section, fields)
    has_hunks = lines.peek().startswith("@@")
    if {"---" in fields, "+++" in fields} != {has_hunks}:
        raise section.refusal("The header needs a `---` line, a `+++` line and a hunk, one after the other")
    has_content = has_hunks or lines.peek().startswith(("GIT binary patch", "Binary files "))
    if not has_content and _promises_content(section, fields):
        raise section.refusal(
            "The header announces a change but no hunk follows, so the diff looks truncated"
        )
    return section


def _name_section(names: str, action: Action, fields: dict[str, str], line: int) -> Section:
    moved = None
    if action in ("rename", "copy"):
        moved = (unquote(fields.get(f"{action} from", "")), unquote(fields.get(f"{action} to", "")))
    for old, new in _ways_to_split(names):
        (old_prefix, _, old_path), (prefix, _, path) = old.partition("/"), new.partition("/")
        if (old, new) == moved and "---" not in fields:
            return Section(line, action, old, new)
        if path and (old_path, path) == (moved or (path, path)):
            break
    else:
        raise _disagreement(names, line)
    require_relative(old, line)
    require_relative(new, line)
    if old_prefix == prefix != ".":
        raise refusal("The path has no a/ and b/ prefix", USE_PREFIXES, path=new, line=line)
    section = Section(line, action, old_path, path)
    if not {old_prefix, prefix} <= _GITS_OWN_PREFIXES:
        section.odd_prefixes, section.has_two_prefixes = odd_ones(old_prefix, prefix), True
    _require_name(section, fields.get("---"), NO_FILE if action == "create" else old, "new file mode")
    _require_name(section, fields.get("+++"), NO_FILE if action == "delete" else new, "deleted file mode")
    return section


def _ways_to_split(names: str) -> list[tuple[str, str]]:
    """Git does not quote a name for its spaces, so any of them may be the one between the two names."""
    if first := QUOTED.match(names):
        return [(unquote(first[0]), unquote(names[first.end() + 1 :]))]
    if names.endswith('"'):
        old, _, new = names.partition(' "')
        return [(old, unquote(f'"{new}'))]
    # The second name's prefix holds no space, so only the last space before a slash can start it.
    gaps = [found.start() for found in re.finditer(r" [^ /]*+(?:/|$)", names)][:100]
    return [(names[:gap], names[gap + 1 :]) for gap in gaps]


def _disagreement(names: str, line: int) -> Refusal:
    if "/" not in names:
        return refusal("The path has no a/ and b/ prefix", USE_PREFIXES, path=names.split(" ")[0], line=line)
    return refusal(
        "The two names after `diff --git` are neither one path under the prefixes a/ and b/, "
        "nor those of its `rename from` and `rename to` lines",
        path=names,
        line=line,
    )


def _require_name(section: Section, written: str | None, expected: str, missing_field: str) -> None:
    name = expected if written is None else unquote(written.partition("\t")[0])
    if name == NO_FILE != expected:
        fix = f"Add the line `{missing_field} 100644` after the `diff --git` line."
        raise section.refusal(f"The header names {NO_FILE} but has no `{missing_field}` line", fix)
    if name != expected and (expected == NO_FILE or name.partition("/")[2] != expected.partition("/")[2]):
        raise section.refusal("The `---` or `+++` line names another file than the rest of the header")


def _read_modes_and_ids(section: Section, fields: dict[str, str]) -> None:
    index = _INDEX.match(fields.get("index", ""))
    section.old_id, section.new_id, mode = index.groups() if index else (None, None, None)
    section.old_mode = fields.get("old mode", fields.get("deleted file mode", mode))
    section.new_mode = fields.get("new mode", fields.get("new file mode"))
    modes = {section.old_mode, section.new_mode}
    if SUBMODULE in modes:
        raise submodule_refusal(section)
    if not modes <= {None, FILE, EXECUTABLE, LINK}:
        fix = f"Use {FILE} for a file, {EXECUTABLE} for an executable or {LINK} for a link."
        raise section.refusal("The file mode is not one that git stores", fix)
    if ("old mode" in fields) != ("new mode" in fields):
        raise section.refusal("A change of mode needs both an `old mode` and a `new mode` line")


def submodule_refusal(section: Section) -> Refusal:
    return section.refusal(
        "The diff changes a submodule entry (mode 160000), whose content the gate cannot show or test",
        "Leave the submodule out of the diff, and ask the operator to change it.",
    )


def _promises_content(section: Section, fields: dict[str, str]) -> bool:
    if section.action == "create":
        # The ids of the empty blob, in SHA-1 and in SHA-256, and no id at all.
        return not (section.new_id or "0000").startswith(("e69d", "473a", "0000"))
    if section.action == "delete":
        return False
    is_bare = section.action == "edit" and section.new_mode is None
    return is_bare or section.old_id != section.new_id or fields.get("similarity index", "100%") != "100%"
