"""What the approver should look at first. A flag never refuses."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from control_plane.diffs.disguises import NameJudge, disguises_in_text
from control_plane.diffs.names import fold, is_prose, matcher
from control_plane.diffs.new_lines import new_lines
from control_plane.diffs.reader import Diff
from control_plane.diffs.sections import Section
from control_plane.diffs.suite_paths import PYTHON_PROJECT_FILES, is_runner_setting, is_test
from control_plane.diffs.trial import Change, Trial
from control_plane.git.objects import EXECUTABLE, LINK
from control_plane.record.paths import GATE_LOG
from control_plane.text import decode, quote_path
from schemas.public_folder import is_bundle_path

KINDS = (
    "invisible", "lookalike", "spec", "launcher", "configured", "gate_log", "published", "agent_instructions",
    "ci", "attributes", "dependencies", "test", "link", "executable", "binary",
)  # fmt: skip
"""Most serious first."""

# Each pattern matches whole parts of a folded path, at any depth.
_BY_NAME = {
    "launcher": (
        r"[^/]*launcher[^/]*|red|red[_-][^/]*|[^/]*[_-]red\.\w+",
        "what looks like another launcher",
    ),
    "gate_log": (re.escape(fold(GATE_LOG)), "the gate log, which the gate generates from the ledger"),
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
}
_NAME_RULES = [(kind, re.compile(f"/(?:{pattern})/"), what) for kind, (pattern, what) in _BY_NAME.items()]
_GIT_LOOKS_AT = 8000
_RUST_TEST = re.compile(rb"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)")


class Flag(NamedTuple):
    kind: str
    path: str
    message: str
    line: int | None = None
    """In the new file."""


def flags_for(
    diff: Diff, trial: Trial, *, spec: str, launcher: str, extra: Iterable[str]
) -> tuple[Flag, ...]:
    is_configured, spec, launcher = matcher(extra), fold(spec), fold(launcher)
    sections: dict[str, list[Section]] = {}
    for section in diff.sections:
        sections.setdefault(section.path, []).append(section)
    projects = (folder for folder, names in trial.folders.items() if names.keys() & PYTHON_PROJECT_FILES)
    import_roots = {posixpath.dirname(launcher), *map(fold, projects)}
    names = NameJudge(trial.folders)
    flags: list[Flag] = []
    for change in trial.changes:
        path, own_sections = fold(change.path), sections.get(change.path, [])
        roles = {kind: what for kind, pattern, what in _NAME_RULES if pattern.search(f"/{path}/")}
        if is_runner_setting(change.path, import_roots):
            kind = next((kind for kind in ("dependencies", "ci") if kind in roles), None)
            roles[kind or "test"] = (
                f"{roles[kind]}, which can also set how tests run"
                if kind
                else "a setting, hook or module that can change how tests run"
            )
        elif is_test(change.path):
            roles["test"] = "a test"
        elif _edits_inline_tests(change, own_sections):
            roles["test"] = "the tests inside a source file"
        if path == spec:
            roles["spec"] = "the spec that this change is judged against"
        if _is_sibling(path, launcher):
            roles["launcher"] = "what may be another launcher, beside this request's"
        if is_configured(path):
            roles["configured"] = "a path that `policy.flagged` lists"
        if change.new and change.new.is_regular_file and is_bundle_path(change.path):
            roles["published"] = "a file that will be published, for anyone to read, once it is merged"
        verb = "Deletes" if change.new is None else "Changes" if change.old else "Adds"
        flags += [Flag(kind, change.path, f"{verb} {what}.") for kind, what in roles.items()]
        flags += [Flag(kind, change.path, message) for kind, message in _by_mode(change)]
        if change.old is None:
            flags += [Flag(kind, change.path, message) for kind, message, _ in names.disguises(change.path)]
        if change.new:
            flags += _by_content(change, own_sections)
    return tuple(sorted(flags, key=lambda flag: KINDS.index(flag.kind)))


def _is_sibling(path: str, launcher: str) -> bool:
    def folder_and_suffix(name: str) -> tuple[str, str]:
        return posixpath.dirname(name), posixpath.splitext(name)[1]

    return folder_and_suffix(path) == folder_and_suffix(launcher)


def _edits_inline_tests(change: Change, sections: list[Section]) -> bool:
    """Rust keeps unit tests at the end of the file that they test."""
    if not change.path.endswith(".rs") or change.old is None:
        return False
    hunks = [hunk for section in sections for hunk in section.hunks]
    if any(_RUST_TEST.search(hunk.old) for hunk in hunks):
        return True
    first_test = _RUST_TEST.search(change.content)
    last = max(hunks, key=lambda hunk: hunk.start, default=None)
    return bool(first_test and last and change.content.rfind(last.new) + len(last.new) > first_test.start())


def _by_mode(change: Change) -> Iterator[tuple[str, str]]:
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


def _by_content(change: Change, sections: list[Section]) -> Iterator[Flag]:
    is_binary = b"\0" in change.content[:_GIT_LOOKS_AT]
    if is_binary or any(section.binary for section in sections):
        yield Flag("binary", change.path, f"Is a binary file of {len(change.content):,} bytes.")
    if not is_binary and (text := new_lines(change, sections)):
        for kind, message, line in disguises_in_text(text, change.content, prose=is_prose(change.path)):
            yield Flag(kind, change.path, message, line)
