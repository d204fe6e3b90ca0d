from dataclasses import replace

import pytest

from control_plane.errors import Refusal
from control_plane.server.registry import Arguments, Kind, Tool, check_registry


class Counted(Arguments):
    count: int
    """How many."""
    note: str = ""


READER = Tool("read", Kind.READ_ONLY, ("agent", "reviewer"), "Reads.", Counted, print)
WRITER = Tool("write", Kind.HUMAN_GATED, ("agent",), "Writes.", Counted, print, changes_repository=True)


def test_safe_tools_are_registered_by_name():
    assert check_registry([READER, WRITER]) == {"read": READER, "write": WRITER}


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        (replace(WRITER, kind=Kind.UNGATED), "must be human-gated"),
        (replace(WRITER, kind=Kind.READ_ONLY), "must be human-gated"),
        (replace(WRITER, kind="human-gated"), "lacks a kind"),
        (replace(WRITER, help=""), "lacks a kind, roles or help"),
        (replace(WRITER, roles=()), "lacks a kind, roles or help"),
        (replace(WRITER, roles=READER.roles), "no reviewer may call it"),
        (replace(WRITER, name="read"), "twice"),
    ],
)
def test_an_unsafe_declaration_stops_the_start(tool, cause):
    with pytest.raises(RuntimeError, match=cause):
        check_registry([READER, tool])


def test_a_checked_tool_cannot_be_altered():
    with pytest.raises(AttributeError):
        check_registry([replace(WRITER)])["write"].kind = Kind.UNGATED


@pytest.mark.parametrize(
    ("given", "field", "cause"),
    [
        ({}, "count", "is missing"),
        ({"count": "1"}, "count", "is wrong"),
        ({"count": None, "note": 1}, "count", "is wrong"),
        ({"count": 1, "approve": True}, "approve", "is unknown"),
        ({"count": 1, "\x1b" + "x" * 500: 1}, "<U+001B>" + "x" * 99, "is unknown"),
    ],
)
def test_arguments_are_read_strictly_and_the_first_fault_is_named(given, field, cause):
    with pytest.raises(Refusal, match=cause) as refused:
        READER.read_arguments(given)
    assert refused.value.failed_field == field
    assert "count, note" in refused.value.how_to_fix


def test_an_argument_s_docstring_reaches_the_schema():
    assert Counted.model_json_schema()["properties"]["count"]["description"] == "How many."
