"""No reply of the operator MCP is too large for a client to show, and what is left out can be had."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.server.sizes import LEAST_ROOM, shortened_to
from tests.support.flow import FlowGate
from tests.support.gate import LAUNCHER, new_file, running_gate

pytestmark = pytest.mark.xdist_group("reply_sizes")
WIDE = "\N{PARTY POPPER}"  # Twelve characters in JSON.
TITLE, NOTE = WIDE * 200, WIDE * 4000
GLOBS = [f"vendor/{number}/{'x' * 40}/*" for number in range(1000)]
# Each of these is flagged, so both of a dry run's lists are long.
PATHS = sorted(f"{'folder' * 8}-{number}/CLAUDE.md" for number in range(1000))
MANY_FILES = "".join(map(new_file, PATHS))
LOUD = "head -c 9000 /dev/zero | tr '\\0' '\\1'; exit 1\n"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    env = {
        "UNI_GATE_POLICY__PROTECTED": json.dumps(GLOBS),
        "UNI_GATE_BRANCH__REHEARSE": "false",
    }
    with running_gate(tmp_path_factory.mktemp("sizes"), {LAUNCHER: LOUD}, FlowGate, env=env) as gate:
        gate.reviewer = gate.add_token("critic", "reviewer")
        yield gate


def call(gate, tool, arguments=None, token=None):
    reply = gate.call(tool, arguments, token)
    assert len(json.dumps(reply["data"])) <= (arguments or {}).get("max_characters", 20_000)
    assert len(json.dumps(reply | {"data": None})) < 2000
    return reply["data"]


def pages(gate, tool, arguments):
    found = [call(gate, tool, arguments)]
    while found[-1]["next_offset"] is not None:
        found.append(call(gate, tool, arguments | {"offset": found[-1]["next_offset"]}))
    assert not any("shortened" in page for page in found)
    return found


def joined(found, name):
    return [item for page in found for item in page[name]]


@pytest.mark.slow
def test_200_pending_requests_with_long_titles_are_each_listed_once_in_order(open_flow):
    gate = open_flow(env={"UNI_GATE_BRANCH__REHEARSE": "false"})

    async def file_all():
        async with gate.session() as client:
            for number in range(200):
                arguments = {"diff": new_file(f"file-{number}"), "title": TITLE, "wait_seconds": 0}
                yield (await client.call_tool("uni_submit_change", arguments)).structured_content["data"]

    async def ids():
        return [data["request_id"] async for data in file_all()]

    filed = asyncio.run(ids())
    usual, large = (pages(gate, "approvals_pending", more) for more in ({}, {"max_characters": 300_000}))
    listed = joined(usual, "pending")
    assert [(each["request_id"], each["title"]) for each in listed] == [(each, TITLE) for each in filed]
    assert (joined(large, "pending"), len(large), usual[0]["total"]) == (listed, 2, 200)
    assert call(gate, "approvals_pending", {"offset": 999}) == {
        "pending": [],
        "total": 200,
        "next_offset": None,
    }


def test_a_dry_run_of_1000_files_gives_every_flag_and_file(gate):
    arguments = gate.arguments(MANY_FILES) | {"title": TITLE}
    first = call(gate, "uni_check_change", arguments)
    assert (first["next_offset"], first["file_count"]) == (len(first["flags"]), 1000)
    found = pages(gate, "uni_check_change", arguments | {"max_characters": 100_000})
    assert joined(found, "files") == PATHS == [flag["path"] for flag in joined(found, "flags")]


def test_the_command_line_gives_a_dry_run_s_lists_whole(gate):
    paths = [f"{'é' * 20}/{path}" for path in PATHS]
    papers = ["--review", gate.arguments()["review_verdict_path"], "--check", "--json"]
    data = json.loads(gate.cli("propose", "-", *papers, stdin="".join(map(new_file, paths))).stdout)["data"]
    assert len(json.dumps(data)) > 300_000
    assert (data["files"], len(data["flags"])) == (paths, data["flag_count"])


def test_every_tool_s_reply_fits_when_all_its_texts_are_as_long_as_can_be(gate):
    called = set()

    def ask(tool, arguments=None, token=None):
        called.add(tool)
        return call(gate, tool, arguments, token)

    texts = {"title": TITLE, "description": WIDE * 65_536, "wait_seconds": 0}
    filed = ask("uni_submit_change", {"diff": MANY_FILES} | texts)
    about = {"request_id": filed["request_id"]}
    assert ask("approvals_pending")["total"] == 1
    assert ask("uni_read_change", about | {"part": "description"})["next_offset"]
    verdict = {"tree": filed["tree"], "verdict": "REJECT", "text": NOTE}
    assert ask("uni_review_change", about | verdict, gate.reviewer)["state"] == "denied"
    denied = ask("approvals_status", about)
    assert (denied["shortened"], denied["title"], NOTE.startswith(denied["note"])) == (["note"], TITLE, True)
    assert ask("approvals_status", about | {"max_characters": 60_000})["note"] == NOTE

    proposed = ask("uni_propose_change", gate.arguments(MANY_FILES) | texts)
    assert ask("uni_withdraw_change", {"request_id": proposed["request_id"]})["state"] == "withdrawn"
    deep = "/".join(["\x7f" * 200] * 14)
    quoted = new_file("NAME").replace("b/NAME", f'"b/{deep}"'.replace("\x7f", "\\177"))
    small = gate.arguments(quoted) | {"max_characters": 5000}
    assert ask("uni_check_change", small)["shortened"] == ["flags.path"]
    assert ask("uni_repo_status")["shortened"] == ["protected_paths"]
    assert set(GLOBS) < set(ask("uni_repo_status", {"max_characters": 100_000})["protected_paths"])
    assert ask("uni_self_audit")["gate"]

    async def names(token):
        async with gate.session(token) as client:
            return {tool.name for tool in (await client.list_tools()).tools}

    assert called == asyncio.run(names(gate.agent_token)) | asyncio.run(names(gate.reviewer))


def test_output_gives_way_before_the_operator_s_note(gate):
    request_id, note = gate.add("loud"), WIDE * 1000
    gate.decide(request_id, note=note).raise_for_status()
    data = call(gate, "approvals_status", {"request_id": request_id, "wait_seconds": 200})
    assert (data["verdict"], data["note"], data["shortened"]) == ("FAIL", note, ["output_tail"])


@pytest.mark.parametrize("name", ["spec_path", "red_launcher_path", "base", "branch", "supersedes", "x" * 50])
def test_a_refusal_does_not_send_a_huge_argument_back(gate, name):
    arguments = {"diff": new_file("refused"), "title": "Add", "wait_seconds": 0, name: WIDE * 9000}
    assert call(gate, "uni_submit_change", arguments)["failed_field"]


TEXTS = st.builds(str.__mul__, st.text(max_size=3), st.integers(0, 3000))
VALUES = st.recursive(
    TEXTS | st.none() | st.builds(list.__mul__, st.just([1]), st.integers(0, 3000)),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(["note", "output_tail", "merge"]), VALUES))
def test_any_data_is_made_to_fit_and_says_so_exactly_if_it_changed(data):
    before = json.dumps(data)
    result = shortened_to(LEAST_ROOM, data)
    assert (len(json.dumps(result)) <= LEAST_ROOM, json.dumps(data)) == (True, before)
    assert result == data if len(before) <= LEAST_ROOM else result["shortened"]


def test_output_keeps_its_end_and_other_text_its_start():
    text = "start" + "." * 9000 + "end"
    result = shortened_to(LEAST_ROOM, {"note": text, "merge": {"output_tail": text}})
    assert (result["note"][:5], result["merge"]["output_tail"][-3:]) == ("start", "end")
    assert result["shortened"] == ["merge.output_tail", "note"]
