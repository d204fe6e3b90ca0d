"""Git's objects, as pure functions, so that a landing is whole before git sees it."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from control_plane.text import decode, encode

Kind = Literal["commit", "tree", "blob", "tag"]
FILE, EXECUTABLE, LINK, SUBMODULE, FOLDER = "100644", "100755", "120000", "160000", "40000"
_GATE = "uni-gate <uni-gate@localhost>"


class GitObject(NamedTuple):
    oid: str
    kind: Kind
    data: bytes


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def is_regular_file(self) -> bool:
        return self.mode.startswith("100")


def make_object(algorithm: str, kind: Kind, data: bytes) -> GitObject:
    digest = hashlib.new(algorithm, f"{kind} {len(data)}\0".encode())
    digest.update(data)
    return GitObject(digest.hexdigest(), kind, data)


def make_tree(algorithm: str, entries: Mapping[str, Entry]) -> GitObject:
    def git_order(name: str) -> bytes:
        return encode(f"{name}/" if entries[name].mode == FOLDER else name)

    rows = (
        encode(f"{entries[name].mode} {name}\0") + bytes.fromhex(entries[name].oid)
        for name in sorted(entries, key=git_order)
    )
    return make_object(algorithm, "tree", b"".join(rows))


def parse_tree(algorithm: str, data: bytes) -> dict[str, Entry]:
    width = hashlib.new(algorithm).digest_size
    entries, start = {}, 0
    while start < len(data):
        end = data.index(0, start)
        mode, _, name = decode(data[start:end]).partition(" ")
        start = end + 1 + width
        entries[name] = Entry(mode.lstrip("0"), data[end + 1 : start].hex())
    return entries


def make_commit(
    algorithm: str,
    tree: str,
    parents: Iterable[str],
    message: str,
    when: datetime,
    author: tuple[str, datetime] | None = None,
) -> GitObject:
    """`author` is a name with its address, and a time. The default is the gate itself."""
    ancestry = "".join(f"parent {parent}\n" for parent in parents)
    people = f"author {_identity(*(author or (_GATE, when)))}\ncommitter {_identity(_GATE, when)}\n"
    return make_object(algorithm, "commit", encode(f"tree {tree}\n{ancestry}{people}\n{message}"))


def make_tag(algorithm: str, name: str, commit: str, message: str, when: datetime) -> GitObject:
    text = f"object {commit}\ntype commit\ntag {name}\ntagger {_identity(_GATE, when)}\n\n{message}"
    return make_object(algorithm, "tag", encode(text))


def _identity(who: str, when: datetime) -> str:
    return f"{who} {int(when.timestamp())} +0000"


def header_values(data: bytes, name: str) -> list[str]:
    """The values of one header of a commit or a tag, such as its parents."""
    lines = decode(data).partition("\n\n")[0].split("\n")
    return [line.removeprefix(f"{name} ") for line in lines if line.startswith(f"{name} ")]


def message_of(data: bytes) -> str:
    return decode(data).partition("\n\n")[2]
