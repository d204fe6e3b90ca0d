"""What the approver should look at first. A flag never refuses."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from control_plane.diffs.names import fold, matcher
from control_plane.diffs.reader import Diff
from control_plane.diffs.trial import Change
from control_plane.git.objects import EXECUTABLE, LINK
from control_plane.text import INVISIBLE, decode, one_line, quote_path

KINDS = (
    "invisible", "spec", "launcher", "configured", "gate_log", "agent_instructions", "ci", "attributes",
    "dependencies", "test", "link", "executable", "binary",
)  # fmt: skip
"""Most serious first."""

# Each pattern matches whole parts of a folded path, at any depth.
_BY_NAME = {
    "launcher": (
        r"[^/]*launcher[^/]*|red|red[_-][^/]*|[^/]*[_-]red\.\w+",
        "what looks like another launcher",
    ),
    "gate_log": (r"docs/gates/public_gate_log\.md", "the gate log, which the gate generates from the ledger"),
    "agent_instructions": (
        r"(?:claude|agents?|gemini|skill|copilot-instructions)(?:\.\w+)?\.md|[^/]*\.instructions\.md|\.mcp\.json"
        r"|\.(?:claude|codex|cursor|gemini|windsurf|continue|roo)|\.(?:cursor|windsurf|cline)rules|\.aider[^/]*",
        "instructions or settings for agents",
    ),
    "ci": (
        r"\.?ci|\.github/(?:workflows|actions)|\.(?:circleci|buildkite|gitea|forgejo|woodpecker|husky|githooks)"
        r"|\.(?:gitlab-ci|travis|drone|woodpecker|pre-commit-config)\.ya?ml|jenkinsfile|codeowners"
        r"|(?:azure|bitbucket)-pipelines\.ya?ml|(?:gnu)?makefile|justfile",
        "a CI or build file",
    ),
    "attributes": (r"\.git(?:attributes|modules)|\.lfsconfig", "how git checks out and shows files"),
    "dependencies": (
        r"pyproject\.toml|setup\.(?:py|cfg)|(?:requirements|constraints)[^/]*(?:/[^/]*)?\.(?:txt|in)|pipfile"
        r"|[^/]*\.(?:lockb?|gemspec|csproj)|package(?:-lock)?\.json|npm-shrinkwrap\.json|pnpm-[^/]*\.yaml"
        r"|\.npmrc|\.yarnrc[^/]*|mix\.exs|rebar\.config|cargo\.toml|go\.(?:mod|sum|work)|gemfile|pom\.xml"
        r"|(?:build|settings)\.gradle(?:\.kts)?|composer\.json|environment\.ya?ml|deno\.jsonc?|flake\.nix"
        r"|package\.swift|pubspec\.yaml|(?:[^/]*\.)?(?:docker|container)file(?:\.[^/]*)?",
        "a dependency manifest",
    ),
    "test": (
        r"tests?|spec|__tests__|testdata|test[_.-][^/]*|[^/]*[_.-](?:tests?|spec)\.(?!md)\w+|conftest\.py"
        r"|(?:pytest|tox)\.ini|(?:jest|vitest|playwright)\.config\.\w+",
        "a test, or how tests run",
    ),
}
_NAME_RULES = [(kind, re.compile(f"/(?:{pattern})/"), what) for kind, (pattern, what) in _BY_NAME.items()]
_HIDDEN = re.compile(f"{INVISIBLE.pattern}|\ufffd")
_GIT_LOOKS_AT = 8000


class Flag(NamedTuple):
    kind: str
    path: str
    message: str


def flags_for(
    diff: Diff, changes: Iterable[Change], *, spec: str, launcher: str, extra: Iterable[str]
) -> tuple[Flag, ...]:
    is_configured, spec, launcher = matcher(extra), fold(spec), fold(launcher)
    added: dict[str, list[str]] = {}
    for section in diff.sections:
        added.setdefault(section.path, []).extend(hunk.added for hunk in section.hunks)
    sent_as_binary = {section.path for section in diff.sections if section.binary}
    flags: list[Flag] = []
    for change in changes:
        path = fold(change.path)
        roles = {kind: what for kind, pattern, what in _NAME_RULES if pattern.search(f"/{path}/")}
        if path == spec:
            roles["spec"] = "the spec that this change is judged against"
        if _is_sibling(path, launcher):
            roles["launcher"] = "what may be another launcher, beside this request's"
        if is_configured(path):
            roles["configured"] = "a path that `policy.flagged` lists"
        verb = "Deletes" if change.new is None else "Changes" if change.old else "Adds"
        flags += [Flag(kind, change.path, f"{verb} {what}.") for kind, what in roles.items()]
        new_text = None if change.path in sent_as_binary else "".join(added.get(change.path, ()))
        flags += [Flag(kind, change.path, message) for kind, message in _by_content(change, new_text)]
    return tuple(sorted(flags, key=lambda flag: KINDS.index(flag.kind)))


def _is_sibling(path: str, launcher: str) -> bool:
    def folder_and_suffix(name: str) -> tuple[str, str]:
        return posixpath.dirname(name), posixpath.splitext(name)[1]

    return folder_and_suffix(path) == folder_and_suffix(launcher)


def _by_content(change: Change, new_text: str | None) -> Iterator[tuple[str, str]]:
    """`new_text` is the added lines, or None if the diff gave the content as a binary section."""
    old_mode = change.old and change.old.mode
    if change.new is None:
        if old_mode == LINK:
            yield "link", "Deletes a symbolic link."
        return
    if change.new.mode == LINK:
        yield "link", f"Is a symbolic link to {quote_path(decode(change.content))}."
    elif old_mode == LINK:
        yield "link", "Replaces a symbolic link with a file."
    if change.new.mode == EXECUTABLE != old_mode:
        yield "executable", "Becomes executable." if change.old else "Adds an executable."
    is_binary = b"\0" in change.content[:_GIT_LOOKS_AT]
    if is_binary or new_text is None:
        yield "binary", f"Is a binary file of {len(change.content):,} bytes."
    if change.old is None and one_line(change.path) != change.path:
        yield "invisible", "Has an invisible, control or bidirectional character in its name."
    if not is_binary:
        text = decode(change.content) if new_text is None else new_text
        if change.content.startswith("\ufeff".encode()):
            text = text.removeprefix("\ufeff")
        if hidden := _first_hidden(text.replace("\r\n", "\n")):
            yield "invisible", f"Adds invisible, bidirectional or undecodable characters, first {hidden}."


def _first_hidden(text: str) -> str | None:
    found = _HIDDEN.search(text)
    return found and one_line(found[0]).replace("\ufffd", "<U+FFFD>")
