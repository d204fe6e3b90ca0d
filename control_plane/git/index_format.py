"""Git's index in version 2, as pure functions, which spare each trial of a patch two of its three gits."""

import hashlib
import struct
from collections.abc import Mapping

from control_plane.git.objects import Entry
from control_plane.git.pack_format import with_checksum
from control_plane.text import decode, encode

_HEADER = struct.Struct(">4sII")
_STATUS = struct.Struct(">24xI12x")  # Of all that `stat` gives, only the mode.
_LONG_NAME = 0xFFF


def index_rows(entries: Mapping[str, Entry]) -> bytes:
    """The input of `git update-index -z --index-info`."""
    return encode("".join(f"{entry.mode} {entry.oid}\t{path}\0" for path, entry in entries.items()))


def make_index(algorithm: str, files: Mapping[str, Entry]) -> bytes:
    parts = [_HEADER.pack(b"DIRC", 2, len(files))]
    for name, (mode, oid) in sorted((encode(path), entry) for path, entry in files.items()):
        row = _STATUS.pack(int(mode, 8)) + bytes.fromhex(oid) + min(len(name), _LONG_NAME).to_bytes(2) + name
        parts.append(row + bytes(_padding(len(row))))
    return with_checksum(algorithm, parts)


def read_index(algorithm: str, index: bytes) -> dict[str, Entry]:
    """One of `make_index`'s, which git may have changed. Git keeps its version."""
    _, version, count = _HEADER.unpack_from(index)
    assert version == 2
    files, at, width = {}, _HEADER.size, hashlib.new(algorithm).digest_size
    for _ in range(count):
        oid_at = at + _STATUS.size
        name_at = oid_at + width + 2
        end = index.index(0, name_at)
        (mode,) = _STATUS.unpack_from(index, at)
        files[decode(index[name_at:end])] = Entry(f"{mode:o}", index[oid_at : oid_at + width].hex())
        at = end + _padding(end - at)
    return files


def _padding(length: int) -> int:
    return 8 - length % 8
