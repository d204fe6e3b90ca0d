from hypothesis import given
from hypothesis import strategies as st

from control_plane.sandboxes.kubernetes.attach import split_trailer

TRAILER = b"\0ab"
outputs = st.lists(st.sampled_from([b"\0", b"a", b"b", b"\n", TRAILER])).map(b"".join)


@given(outputs, st.lists(st.integers(1, 5)))
def test_only_the_last_trailer_is_taken_off_however_the_stream_is_cut_up(output, sizes):
    rest, passed, held = output + TRAILER, b"", b""
    for size in [*sizes, len(rest)]:
        data, held = split_trailer(held + rest[:size], TRAILER)
        rest, passed = rest[size:], passed + data
    assert (passed, held) == (output, TRAILER)


def test_a_line_of_text_is_never_held_back():
    assert split_trailer(b"\0a\n", TRAILER) == (b"\0a\n", b"")
