import pytest

from control_plane.record.verdict import judge


@pytest.mark.parametrize("status", [-9, -1, 1, 255])
def test_any_status_but_zero_fails_whatever_was_printed(status):
    assert judge(status, None, None, b"VERDICT: PASS\n").verdict == "FAIL"


def test_a_launcher_that_never_started_is_partial_unless_it_passed_a_limit():
    assert judge(None, None, "no such program", b"VERDICT: PASS\n").verdict == "PARTIAL"
    assert judge(None, "time", None, b"").verdict == "FAIL"


def test_a_printed_pass_stands_and_colours_hide_no_other_verdict():
    assert judge(0, None, None, b"VERDICT: pass\n").verdict == "PASS"
    assert judge(0, None, None, b"\x1b[31mVERDICT: FAIL\x1b[0m\n").verdict == "FAIL"
