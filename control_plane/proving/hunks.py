"""A change's hunks of code, as git draws them, and the files as they would be without one."""

import io
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from control_plane.diffs.changed_files import ChangedFile, Span, split_diff
from control_plane.diffs.colours import colours_of
from control_plane.diffs.names import is_prose, unquote
from control_plane.git.objects import Entry, make_object
from control_plane.git.workbench import Workbench
from control_plane.record.proof import Place
from control_plane.text import decode

_MOST_LEXED_BYTES = 2 << 20
_REMARKS = ("comment", "doc")


class Hunk(NamedTuple):
    place: Place
    old_path: str
    path: str
    spans: tuple[slice, slice] | None  # Its lines in the old and the new file. None if it is the whole file.
    removed: Sequence[int] = ()  # Lines of the old file, from 0.
    added: Sequence[int] = ()


def hunks_of_code(bench: Workbench, base_tree: str, tree: str, is_test: Callable[[str], bool]) -> list[Hunk]:
    with bench.for_git() as store:
        files = split_diff(decode(store.diff_to_read(base_tree, tree)))
    code = [file for file in files if not (is_test(path := unquote(file.path)) or is_prose(path))]
    hunks = list({hunk.place: hunk for file in code for hunk in _hunks_in(file)}.values())
    remarks = _lines_without_code(bench, base_tree, tree, hunks)
    return [
        hunk
        for hunk in hunks
        if not (
            hunk.spans
            and remarks.get((base_tree, hunk.old_path), set()).issuperset(hunk.removed)
            and remarks.get((tree, hunk.path), set()).issuperset(hunk.added)
        )
    ]


def undone(bench: Workbench, base_tree: str, tree: str, hunk: Hunk) -> dict[str, Entry | None]:
    """What to set in `tree`. A new file's content is added to `bench`."""
    old, new = bench.blob_entry_at(base_tree, hunk.old_path), bench.blob_entry_at(tree, hunk.path)
    if not (hunk.spans and old and new):
        return {hunk.path: None, hunk.old_path: old}
    old_lines, lines = (io.BytesIO(bench.read(each.oid)).readlines() for each in (old, new))
    lines[hunk.spans[1]] = old_lines[hunk.spans[0]]
    blob = make_object(bench.algorithm, "blob", b"".join(lines))
    bench.add([blob])
    return {hunk.path: Entry(new.mode, blob.oid)}


def _hunks_in(file: ChangedFile) -> Iterator[Hunk]:
    paths = unquote(file.renamed_from or file.path), unquote(file.path)
    if file.change in ("added", "deleted") or not file.hunks:
        yield Hunk(Place(path=file.path, line=1), *paths, None)
        return
    for text in re.split(r"\n(?=@@ )", file.hunks.removesuffix("\n")):
        header, *rows = text.split("\n")
        span = Span.at(header, 0)
        assert span
        spans = slice(span.old.start - 1, span.old.stop - 1), slice(span.new.start - 1, span.new.stop - 1)
        signs = [row[0] for row in rows if row[0] != "\\"]
        removed, added = (
            [at for at, sign in enumerate((s for s in signs if s != other), side.start) if sign != " "]
            for side, other in zip(spans, "+-", strict=True)
        )
        line = spans[1].start + next(at for at, sign in enumerate(signs) if sign != " ") + 1
        yield Hunk(Place(path=file.path, line=line), *paths, spans, removed, added)


def _lines_without_code(
    bench: Workbench, base_tree: str, tree: str, hunks: Sequence[Hunk]
) -> dict[tuple[str, str], set[int]]:
    """By tree and path. A file that is not lexed, for its language or its size, is all code."""
    sides = (side for h in hunks if h.spans for side in ((base_tree, h.old_path), (tree, h.path)))
    sources, room = {}, _MOST_LEXED_BYTES
    for side in dict.fromkeys(sides):
        content = bench.file_at(*side) or b""
        if (room := room - len(content)) < 0:
            break
        sources[side] = content.decode(errors="replace")
    coloured = colours_of([(posixpath.basename(path), source) for (_, path), source in sources.items()])
    return {
        side: set(_remarks(source, colours))
        for (side, source), colours in zip(sources.items(), coloured, strict=True)
        if colours
    }


def _remarks(source: str, colours: list[str]) -> Iterator[int]:
    start = 0
    for number, line in enumerate(io.StringIO(source, newline="\n")):
        marked = zip(line, colours[start : start + len(line)], strict=True)
        if all(colour in _REMARKS or (each.isspace() and colour != "string") for each, colour in marked):
            yield number
        start += len(line)
