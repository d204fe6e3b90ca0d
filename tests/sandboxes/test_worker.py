"""The worker's source and its messages."""

import ast
from io import BytesIO
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sandbox_worker
from control_plane.sandboxes.worker import source_of, worker_source
from control_plane.text import decode
from sandbox_worker.messages import Report, encode, read_message

names = st.binary().map(decode)
reports = st.builds(Report, st.text(), st.dictionaries(names, st.none() | st.text()), st.none() | names)


@given(reports, st.binary())
def test_a_report_is_read_whole_and_takes_nothing_of_the_output_after_it(report, output):
    stream = BytesIO(encode(report) + output)
    assert read_message(stream.read) == report
    assert stream.read() == output


@given(reports, st.data())
def test_a_report_that_is_cut_short_is_no_report(report, data):
    whole = encode(report)
    with pytest.raises(EOFError):
        read_message(BytesIO(whole[: data.draw(st.integers(0, len(whole) - 1))]).read)


@pytest.mark.parametrize(
    "module", sorted(path.stem for path in Path(sandbox_worker.__file__).parent.glob("*.py"))
)
def test_the_worker_keeps_to_the_syntax_of_the_oldest_python_that_an_image_may_have(module):
    assert ast.parse(source_of(module), feature_version=(3, 9)).body


def test_the_worker_fits_in_one_argument():
    assert len(worker_source().encode()) < 128 << 10
