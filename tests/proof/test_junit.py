import codecs
from contextlib import suppress
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.record.report import Listing
from control_plane.sandboxes import junit as reader
from control_plane.sandboxes.junit import read_report
from tests.support.proving import junit

GOOD = junit(["é"], ["b"], ["c"])
DECLARED = '<?xml version="1.0" encoding="{}"?>\r\n' + GOOD
LAUGHS = '<!DOCTYPE t [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testsuite><testcase name="&b;"/></testsuite>'
names = st.lists(st.text(st.characters(categories=["L", "N", "P", "S"]), max_size=8), max_size=6)


def listed(*documents):
    return Listing.read(read_report([each.encode() for each in documents]).content)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + DECLARED.format("UTF-8").encode(),
        f"\n\n{DECLARED.format('utf-8')}\n\n".encode(),
        DECLARED.format("UTF-16").encode("utf-16"),
        DECLARED.format("ISO-8859-1").encode("latin-1"),
        GOOD.replace("no", "\x1b[31mno\x1b[0m\x00").encode(),
        f"<testsuites>{GOOD}</testsuites>".encode(),
    ],
)
def test_a_report_as_runners_really_save_it_reads_like_a_clean_one(saved):
    assert read_report([saved]) == read_report([GOOD.encode()])
    assert listed(GOOD) == Listing(passed=["c::é"], failed={"c::b": "no"}, skipped=["c::c"])


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ("", "is empty"),
        (GOOD[:-1], "not well-formed"),
        (GOOD + GOOD, "not well-formed"),
        (LAUGHS, "entities are refused"),
        ('<!DOCTYPE t SYSTEM "file:///etc/passwd"><testsuite/>', "entities are refused"),
        ('<html><testcase name="a"/></html>', "not JUnit XML"),
        ("<testsuite>" * 101, "nested more than 100"),
        ("<testsuite><testcase><testcase/></testcase></testsuite>", "inside another"),
        (DECLARED.format("secret"), "encoding"),
    ],
)
def test_an_unreadable_report_has_a_reason_that_quotes_none_of_it(document, reason):
    report = read_report([GOOD.encode(), document.encode()])
    assert report.counts is None and reason in report.unreadable and "secret" not in report.unreadable


def test_too_many_tests_are_refused(monkeypatch):
    monkeypatch.setattr(reader, "MOST_TESTS", 2)
    assert "more than 2 tests" in read_report([GOOD.encode()]).unreadable


def test_a_failure_counts_wherever_it_stands_unless_it_was_expected():
    found = listed(
        '<testsuite name="s"><error message="set-up"/>'
        '<testcase name="both"><skipped/><error>trace</error></testcase>'
        '<testcase name="todo"><skipped type="todo"/><failure/></testcase>'
        '<testcase name="off" status="notrun"/>'
        '<testcase name="retried"><flakyFailure/></testcase></testsuite>'
    )
    assert found.failed == {"s": "set-up", "s::both": "trace"}
    assert (found.skipped, found.passed) == (["s::todo", "s::off"], ["s::retried"])


def test_long_names_are_cut_and_stay_apart():
    passed = listed(junit(["x" * 9000 + "1x", "x" * 9000 + "2x"])).passed
    assert max(map(len, passed)) <= 500 and len({name.partition(" #")[0] for name in passed}) == 2


@given(names, names, names)
def test_every_case_is_counted_once_whatever_its_name(passed, failed, skipped):
    kinds = (("", passed), ("<failure/>", failed), ("<skipped/>", skipped))
    cases = "".join(f"<testcase name={quoteattr(n)}>{x}</testcase>" for x, group in kinds for n in group * 2)
    found = listed(f"<testsuite>{cases}</testsuite>")
    assert dict(found.counts) == {
        "passed": 2 * len(passed),
        "failed": 2 * len(failed),
        "skipped": 2 * len(skipped),
    }
    assert len({*found.passed, *found.failed, *found.skipped}) == 2 * len(passed + failed + skipped)


@given(st.lists(st.tuples(st.integers(0, len(GOOD)), st.binary(max_size=3)), max_size=3))
def test_a_damaged_report_gives_counts_or_a_reason(edits):
    document = bytearray(DECLARED.format("utf-8").encode())
    for position, data in edits:
        with suppress(IndexError):
            document[position : position + 1] = data
    report = read_report([bytes(document)])
    assert (report.counts is None) != (report.unreadable is None)
