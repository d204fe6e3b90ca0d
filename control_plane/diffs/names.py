"""File names as diffs write them, and as other file systems would read them."""

import codecs
import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterable

from control_plane.diffs.sections import Section, refusal
from control_plane.errors import Refusal
from control_plane.text import decode, encode

NO_FILE = "/dev/null"
USE_PREFIXES = (
    "Write each path relative to the repository's root, after the prefix a/ or b/: "
    "`git diff --binary --src-prefix=a/ --dst-prefix=b/`."
)
QUOTED = re.compile(r'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*+)"')
LONGEST_PATH = 3072  # Linux allows 4,095 bytes, and a checkout needs some for its own folder.
_LONGEST_NAME = 255
_HFS_IGNORES = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT_FOLDER = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*+(?:$|[/\\:])")
_PROSE = re.compile(
    r"\.(?:md|markdown|rst|adoc|asciidoc|org|tex|txt|pot?|srt|vtt)\Z"
    r"|(?:^|/)(?:readme|licen[cs]e|copying|notice|authors|changelog|news)\Z"
)
_READ_BY_TOOLS = re.compile(r"(?:requirements|constraints|cmake|conanfile|entry_points|robots).*\.txt\Z")


def unquote(name: str) -> str:
    quoted = QUOTED.fullmatch(name)
    if not quoted:
        return name
    return decode(codecs.decode(encode(quoted[1]), "unicode_escape").encode("latin-1"))


def require_relative(name: str, line: int) -> None:
    if re.match(r"/|[A-Za-z]:[/\\]", name):
        raise refusal("The path is absolute", USE_PREFIXES, path=name, line=line)


def two_files_refusal(section: Section) -> Refusal:
    return section.refusal(
        "The `---` and `+++` lines name different files, which could mean a rename or an edit",
        f"{USE_PREFIXES} Only git's own format can rename.",
    )


def odd_ones(*prefixes: str) -> tuple[str, ...]:
    return tuple(prefix for prefix in dict.fromkeys(prefixes) if prefix != ".")


def check_path(path: str, line: int) -> None:
    require_relative(path, line)
    names = encode(path).split(b"/")
    if "\0" in path or not {b"", b".", b".."}.isdisjoint(names):
        cause = "The path has an empty, `.` or `..` part or a NUL, so it names no file inside the repository"
        raise refusal(cause, USE_PREFIXES, path=path, line=line)
    if len(encode(path)) > LONGEST_PATH or max(map(len, names)) > _LONGEST_NAME:
        fix = f"Keep each name within {_LONGEST_NAME} bytes and the whole path within {LONGEST_PATH}."
        raise refusal("The path is too long to check out", fix, path=path, line=line)


def fold(path: str) -> str:
    """One spelling for all the names that macOS or Windows would take for the same."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", _HFS_IGNORES.sub("", path)).casefold())


def names_git_folder(path: str) -> bool:
    """Whether some file system would read a part of `path` as `.git`."""
    return bool(_GIT_FOLDER.search(fold(path)))


def is_prose(path: str) -> bool:
    """Whether the name is that of a document for people. Any other file counts as code."""
    path = path.lower()
    return bool(_PROSE.search(path)) and not _READ_BY_TOOLS.search(path)


def parents(path: str) -> list[str]:
    """The folders above `path`, outermost first, without the root."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def matcher(globs: Iterable[str]) -> Callable[[str], object]:
    """A test of folded paths. `*` also matches `/`, and a glob that matches a folder matches all in it."""
    stems = [fold(glob).strip("/") for glob in globs]
    stems += [stem.removeprefix("**/") for stem in stems if stem.startswith("**/")]
    patterns = [fnmatch.translate(stem + ending) for stem in stems for ending in ("", "/*")]
    return re.compile("|".join(patterns) or "(?!)").match
