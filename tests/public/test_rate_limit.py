from hypothesis import given
from hypothesis import strategies as st

from public_mcp import rate_limit
from public_mcp.rate_limit import RateLimit
from public_mcp.source import LOOPBACK, Sources


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def identify(peer, *named):
    return Sources(LOOPBACK).identify(peer, [(b"cf-connecting-ip", value) for value in named])


def test_a_refusal_does_not_extend_the_window():
    clock = Clock()
    window = RateLimit(1, 5, clock)
    waits = []
    for clock.now in (1000, 1002, 1004, 1005, 1006):
        waits.append(window.take(b"a"))
    assert waits == [0, 3, 1, 0, 4]


@given(
    st.lists(
        st.tuples(st.sampled_from([b"a", b"b", b"c"]), st.sampled_from([0, 0, 0, 0.25, 0.5, 1, 2])),
        min_size=30,
    )
)
def test_it_decides_as_a_token_bucket_that_never_forgets(requests):
    clock = Clock()
    bounded, tokens = RateLimit(3, 0.5, clock), {}
    for source, pause in requests:
        clock.now += pause
        tokens = {name: min(3, count + pause * 2) for name, count in tokens.items()}
        allowed = tokens.setdefault(source, 3) >= 1
        tokens[source] -= allowed
        assert (bounded.take(source) == 0) == allowed


def test_a_flood_of_sources_fills_bounded_memory_and_recent_ones_stay_limited(monkeypatch):
    monkeypatch.setattr(rate_limit, "MAX_SOURCES", 100)
    window = RateLimit(1, 5, Clock())
    assert not any(window.take(b"%d" % number) for number in range(10_000))
    assert len(window) <= 200
    assert window.take(b"9900") == 5


def test_ipv6_counts_per_64_and_mapped_ipv4_as_ipv4():
    assert identify("2001:db8::1") == identify("::1", b"2001:DB8::ffff:2") != identify("2001:db8:0:1::1")
    assert identify("::ffff:192.0.2.1") == identify("192.0.2.1") != identify("::ffff:192.0.2.2")


def test_the_header_counts_only_from_a_trusted_peer_and_only_if_it_is_an_address():
    assert identify("127.0.0.1", b"192.0.2.9", b"192.0.2.1") == identify("192.0.2.1")
    assert identify("192.0.2.7", b"192.0.2.1") == identify("192.0.2.7")
    assert identify("127.0.0.1", b"\xffjunk") == identify("127.0.0.1")
