"""What the gate parses of git's protocol, before git sees any of it."""

import zlib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.config.gate import DiffConfig
from control_plane.errors import Refusal
from control_plane.git.objects import make_object
from control_plane.git.pack_format import make_pack
from control_plane.transport.pack_limits import require_within_limits
from control_plane.transport.packets import FLUSH, packet, read_packets
from control_plane.transport.pushing import read_push
from tests.support.repos import Repo

BLOBS = st.lists(st.binary(max_size=300), min_size=1, max_size=8, unique=True)


def pack_of(blobs):
    return make_pack("sha1", [make_object("sha1", "blob", blob) for blob in blobs])


def check(pack, limit):
    require_within_limits(pack, 20, DiffConfig(max_push_bytes=limit))


@given(st.lists(st.none() | st.binary(max_size=200)))
def test_packets_come_back_as_they_were_written(payloads):
    data = b"".join(FLUSH if each is None else packet(each) for each in payloads)
    assert [payload for payload, _ in read_packets(data)] == payloads


@given(st.binary(max_size=60) | st.from_regex(rb"\A(00[0-9a-f]{2}[ -~]{0,99}){1,3}\Z"))
def test_bytes_that_hold_no_command_are_refused(data):
    with pytest.raises(Refusal, match="not git's protocol"):
        read_push(data)


@given(BLOBS)
def test_a_pack_is_refused_from_one_byte_past_the_limit(blobs):
    blobs.append(b"x" * 301)
    size = sum(map(len, blobs))
    check(pack_of(blobs), size)
    with pytest.raises(Refusal, match="once unpacked"):
        check(pack_of(blobs), size - 1)


@given(BLOBS, st.data())
def test_a_damaged_pack_raises_nothing_but_a_refusal(blobs, data):
    pack = bytearray(pack_of(blobs))
    pack[data.draw(st.integers(0, len(pack) - 1))] = data.draw(st.integers(0, 255))
    with suppress(Refusal):
        check(bytes(pack), 10_000)
    with pytest.raises(Refusal):
        check(pack_of(blobs)[: data.draw(st.integers(12, len(pack) - 21))], 10_000)


@pytest.mark.parametrize("options", [[], ["--delta-base-offset"]])
def test_a_delta_counts_as_what_it_makes(tmp_path, options):
    repo, text = Repo.create(tmp_path), "".join(f"{number}\n" for number in range(5000))
    ids = [repo.git("hash-object", "-w", "--stdin", stdin=f"{text}{end}".encode()) for end in range(10)]
    pack = repo.raw("pack-objects", "--stdout", *options, stdin="\n".join([*ids, ""]).encode())
    check(pack, 11 * len(text))
    with pytest.raises(Refusal, match="once unpacked"):
        check(pack, 9 * len(text))


def test_a_pack_that_lies_about_a_size_or_claims_too_many_objects_is_refused():
    with pytest.raises(Refusal, match="damaged"):
        check(b"PACK\0\0\0\2\0\0\0\1\x31" + zlib.compress(bytes(1 << 20)), 10_000)
    with pytest.raises(Refusal, match="objects"):
        check(b"PACK\0\0\0\2\xff\0\0\0", 10_000)
