"""Git's packs and their indexes, as pure functions. Ours hold no deltas."""

import hashlib
import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from control_plane.git.objects import GitObject, Kind, make_object

_TYPES: dict[Kind, int] = {"commit": 1, "tree": 2, "blob": 3, "tag": 4}
_HEADER_BYTES = 12
_FIRST_FAR_OFFSET = 1 << 31  # From here on, they go into a table of their own.


def make_pack(algorithm: str, objects: Iterable[GitObject]) -> bytes:
    return _pack(algorithm, _packed(objects))


def make_indexed_pack(algorithm: str, objects: Iterable[GitObject]) -> tuple[bytes, bytes]:
    """The pack, and the index that `git index-pack` would make of it."""
    packed = _packed(objects)
    pack, ids = _pack(algorithm, packed), sorted(packed)
    offsets = dict(zip(packed, accumulate(map(len, packed.values()), initial=_HEADER_BYTES), strict=False))
    far = {oid: place for place, oid in enumerate(oid for oid in ids if offsets[oid] >= _FIRST_FAR_OFFSET)}
    first_bytes = [oid[0] for oid in ids]
    parts = [
        b"\xfftOc",
        struct.pack(">257I", 2, *(bisect_right(first_bytes, byte) for byte in range(256))),
        *ids,
        *(zlib.crc32(packed[oid]).to_bytes(4) for oid in ids),
        *((1 << 31 | far[oid] if oid in far else offsets[oid]).to_bytes(4) for oid in ids),
        *(offsets[oid].to_bytes(8) for oid in far),
        pack[-hashlib.new(algorithm).digest_size :],
    ]
    return pack, with_checksum(algorithm, parts)


def with_checksum(algorithm: str, parts: Iterable[bytes]) -> bytes:
    body = b"".join(parts)
    return body + hashlib.new(algorithm, body).digest()


def _pack(algorithm: str, packed: dict[bytes, bytes]) -> bytes:
    return with_checksum(algorithm, [b"PACK", struct.pack(">II", 2, len(packed)), *packed.values()])


def _packed(objects: Iterable[GitObject]) -> dict[bytes, bytes]:
    """Each object as it lies in a pack, by its id."""
    packed = {}
    for item in {item.oid: item for item in objects}.values():
        head, size = bytearray([_TYPES[item.kind] << 4 | len(item.data) & 15]), len(item.data) >> 4
        while size:
            head[-1] |= 128
            head.append(size & 127)
            size >>= 7
        packed[bytes.fromhex(item.oid)] = bytes(head) + zlib.compress(item.data, 1)
    return packed


def read_pack(algorithm: str, pack: bytes) -> list[GitObject]:
    kinds = {number: kind for kind, number in _TYPES.items()}
    objects, at = [], _HEADER_BYTES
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
