"""Git's object and pack formats, as pure functions, so that a landing is whole before git sees it."""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from control_plane.text import decode, encode

Kind = Literal["commit", "tree", "blob", "tag"]
FILE, EXECUTABLE, LINK, SUBMODULE, FOLDER = "100644", "100755", "120000", "160000", "40000"
_GATE = "uni-gate <uni-gate@localhost>"
_PACK_TYPES: dict[Kind, int] = {"commit": 1, "tree": 2, "blob": 3, "tag": 4}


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


def index_rows(entries: Mapping[str, Entry]) -> bytes:
    """The input of `git update-index -z --index-info`."""
    return encode("".join(f"{entry.mode} {entry.oid}\t{path}\0" for path, entry in entries.items()))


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


def make_pack(algorithm: str, objects: Iterable[GitObject]) -> bytes:
    unique = {item.oid: item for item in objects}
    parts = [b"PACK", struct.pack(">II", 2, len(unique))]
    for item in unique.values():
        head, size = bytearray([_PACK_TYPES[item.kind] << 4 | len(item.data) & 15]), len(item.data) >> 4
        while size:
            head[-1] |= 128
            head.append(size & 127)
            size >>= 7
        parts += [bytes(head), zlib.compress(item.data, 1)]
    body = b"".join(parts)
    return body + hashlib.new(algorithm, body).digest()


def read_pack(algorithm: str, pack: bytes) -> list[GitObject]:
    """The objects in one of `make_pack`'s packs, which hold no deltas."""
    kinds = {number: kind for kind, number in _PACK_TYPES.items()}
    objects, at = [], 12
    for _ in range(int.from_bytes(pack[8:12])):
        kind, size, shift = kinds[pack[at] >> 4 & 7], pack[at] & 15, 4
        while pack[at] & 128:
            at += 1
            size |= (pack[at] & 127) << shift
            shift += 7
        # No more than its stream can take, or each object would cost a copy of the rest of the pack.
        stream, inflater = pack[at + 1 : at + size + size // 7 + 64], zlib.decompressobj()
        objects.append(make_object(algorithm, kind, inflater.decompress(stream)))
        at += 1 + len(stream) - len(inflater.unused_data)
    return objects
