import base64
import json
import time

import pytest

from public_mcp.app import PublicApp
from public_mcp.markers import Mutates, ReadOnly
from public_mcp.tools import LEDGER_PAGE_BYTES, TOOLS
from schemas.public_folder import LEDGER, MAX_BUNDLE_BYTES
from schemas.validation import problems
from tests.public.rig import TEMPLATES, PublicServer, sha256

pytestmark = pytest.mark.xdist_group("public_tools")
SHOW = {"air_level": "OFF", "program_scene": "STANDBY", "streaming": False, "colony_count": 0}


def publish_ledger(served, content):
    served.repo.write({LEDGER: content})
    served.publisher.refresh()


def age(served, name, seconds):
    path = served.root / f"status/{name}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"observed_at": time.time() - seconds}))


def test_the_server_refuses_to_start_with_a_tool_that_is_not_read_only(publishing):
    async def unmarked(folder): ...

    @ReadOnly()
    @Mutates
    async def both(folder): ...

    for tool, why in ((unmarked, "lacks the @ReadOnly"), (both, "marked @Mutates")):
        with pytest.raises(RuntimeError, match=why):
            PublicApp(publishing.folder, tools=[*TOOLS, tool])


def test_the_eight_tools_are_listed_as_read_only(served):
    tools = served.server.post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()["result"]["tools"]
    assert len(tools) == 8
    assert all(tool["annotations"]["readOnlyHint"] and tool["description"] for tool in tools)


@pytest.mark.parametrize("name", ["get_show_state", "get_health", "get_gate_log", "get_public_manifest"])
def test_what_is_not_there_is_pending_with_a_reason(served, name):
    served.commit({LEDGER: None})
    served.restart()
    served.probe()
    reply = served.server.call(name)
    assert (reply["envelope"]["evidence_class"], reply["refused"], list(reply["result"])) == (
        "pending",
        True,
        ["reason"],
    )


def test_status_is_served_while_fresh_and_pending_once_stale(served, source):
    served.commit(TEMPLATES | {"show.json": json.dumps(SHOW)})
    health = dict.fromkeys(
        ["obs", "restreamer", "phoenix", "colony", "node2"], f"tcp://127.0.0.1:{source.port}"
    )
    served.restart(show_state="show.json", health=health)
    served.probe()
    for tool, document, result in (
        ("get_show_state", "show_state", SHOW),
        ("list_scenes", "scenes", {"scenes": ["STANDBY", "COLONY"]}),
        ("get_health", "health", dict.fromkeys(health, "up")),
    ):
        reply = served.server.call(tool)
        assert (reply["result"], reply["envelope"]["evidence_class"]) == (result, "C")
        assert reply["envelope"]["git_commit"] == served.repo.head()
        age(served, document, 31)
        reply = served.server.call(tool)
        assert (list(reply["result"]), reply["envelope"]["evidence_class"]) == (["reason"], "pending")


def test_the_self_audit_is_passed_on_verbatim_until_it_is_stale(served):
    served.probe()
    assert (
        served.server.call("get_self_audit") == json.loads(served.files()["status/self_audit.json"])["result"]
    )
    age(served, "self_audit", 31)
    reply = served.server.call("get_self_audit")
    assert (reply["ok"], reply["evidence_class"], list(reply["data"])) == (False, "pending", ["reason"])


def test_the_manifest_meets_its_schema_and_never_goes_stale(served):
    served.commit({"docs/gates/PUBLIC_GATE_LOG.md": "log", "docs/PUBLIC_REPRODUCIBILITY_BUNDLE.md": "how"})
    served.repo.git("tag", "public-1")
    served.publisher.refresh()
    age(served, "manifest", 3600)
    manifest = served.server.call("get_public_manifest")["result"]
    served.repo.git("tag", "-d", "public-1")
    assert problems("public_manifest", manifest) == []
    assert manifest["bundle"]["reproducibility_bundle"]["sha256"] == sha256("how")


def test_the_ledgers_pages_are_whole_lines_that_add_up_to_the_file(served):
    ledger = "\ufeff" + ('{"notes": "' + "é\u2028" * 333 + '"}\r\n') * 2600 + "a bad last line"
    publish_ledger(served, ledger)
    pages, offset = [], 0
    while offset is not None:
        result = served.server.call("get_gate_log", offset=offset)["result"]
        assert (result["sha256"], result["size"]) == (sha256(ledger), len(ledger.encode()))
        pages.append(result["text"])
        offset = result["next_offset"]
    assert len(pages) == 3
    assert "".join(pages) == ledger
    assert all(page.endswith("\n") and len(page.encode()) <= LEDGER_PAGE_BYTES for page in pages[:-1])
    assert served.server.get("/gates.ndjson").content == ledger.encode()


@pytest.mark.parametrize(
    "arguments",
    [{"offset": 1}, {"offset": 9}, {"offset": 10**30}, {"offset": -1}, {"offset": "x"}, {"ofset": 0}],
)
def test_a_bad_offset_is_refused_with_a_reason(served, arguments):
    publish_ledger(served, "one\ntwo\n")
    reply = served.server.call("get_gate_log", **arguments)
    assert (reply["refused"], reply["envelope"]["evidence_class"]) == (True, "Sec")


def test_a_follower_at_the_end_of_the_ledger_gets_an_empty_page(served):
    publish_ledger(served, "one\n")
    assert served.server.call("get_gate_log", offset=4)["result"]["text"] == ""


def test_an_oversized_or_undecodable_line_is_reported_and_blocks_nothing(served):
    publish_ledger(served, b"x" * (LEDGER_PAGE_BYTES + 5) + b"\ncaf\xe9\n")
    skipped = served.server.call("get_gate_log")["result"]
    assert "over 2 MiB" in skipped["reason"]
    reply = served.server.call("get_gate_log", offset=skipped["next_offset"])
    assert reply["result"]["text"] == "caf\ufffd\n"
    assert "not UTF-8" in reply["envelope"]["help"]["note"]


def test_the_listing_pages_through_every_bundle_once(served):
    served.commit({"README.md": "x"})
    own = {path: content for _ in range(600) for path, content in served.record.land().items()}
    served.publisher.refresh()
    rows, cursors = [], [None]
    while len(cursors) == 1 or cursors[-1]:
        result = served.server.call("list_evidence_bundles", cursor=cursors[-1])["result"]
        rows += [row for row in result["bundles"] if row["path"].startswith("production/")]
        cursors.append(result["next_cursor"])
    assert len(cursors) > 2
    expected = [{"path": path, "sha256": sha256(own[path]), "size": len(own[path])} for path in sorted(own)]
    assert sorted(rows, key=lambda row: row["path"]) == expected
    assert served.server.call("list_evidence_bundles", cursor="../x")["refused"]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (b"\xef\xbb\xbfa\r\n", "utf-8"),
        (b"", "utf-8"),
        (b"\xff\xfe", "base64"),
        (bytes(MAX_BUNDLE_BYTES), "base64"),
    ],
    ids=["text", "empty", "binary", "largest"],
)
def test_a_bundle_comes_back_byte_for_byte(served, content, encoding):
    served.commit({"docs/receipts/one": content})
    result = served.server.call("read_evidence_bundle", bundle_sha=sha256(content).upper())["result"]
    assert (result["path"], result["sha256"], result["encoding"]) == (
        "docs/receipts/one",
        sha256(content),
        encoding,
    )
    assert (base64.b64decode if encoding == "base64" else str.encode)(result["content"]) == content


def pages_of(served, tool, **arguments):
    pages = [served.server.call(tool, **arguments)["result"]]
    while pages[-1]["next_offset"] is not None:
        pages.append(served.server.call(tool, **arguments, offset=pages[-1]["next_offset"])["result"])
    return pages


def test_a_small_page_of_the_ledger_has_whole_lines_and_at_least_one(served):
    publish_ledger(served, "one\ntwo\nthree\nlonger than a page\nend")
    texts = [page["text"] for page in pages_of(served, "get_gate_log", max_bytes=9)]
    assert texts == ["one\ntwo\n", "three\n", "longer than a page\n", "end"]


@pytest.mark.parametrize("content", ["aé€\N{PARTY POPPER}".encode() * 3, bytes(range(128, 150))])
def test_a_bundle_s_small_pages_add_up_to_it_and_split_no_character(served, content):
    served.commit({"docs/receipts/one": content})
    pages = pages_of(served, "read_evidence_bundle", bundle_sha=sha256(content), max_bytes=4)
    pieces = [
        (base64.b64decode if page["encoding"] == "base64" else str.encode)(page["content"]) for page in pages
    ]
    assert (b"".join(pieces), max(map(len, pieces))) == (content, 4)
    assert {(page["sha256"], page["size"]) for page in pages} == {(sha256(content), len(content))}


@pytest.mark.parametrize("arguments", [{"offset": 1}, {"offset": 3}, {"max_bytes": 3}])
def test_a_page_that_a_bundle_cannot_have_is_refused(served, arguments):
    served.commit({"docs/receipts/one": "é"})
    assert served.server.call("read_evidence_bundle", bundle_sha=sha256("é"), **arguments)["refused"]


def test_a_small_listing_splits_a_shard_but_not_the_copies_of_one_file(publishing):
    alike = [text for text in map(str, range(20_000)) if sha256(text).startswith("abc")][:3]
    files = {f"docs/receipts/{text}": text for text in alike} | {"docs/receipts/copy": alike[0]}
    publishing.commit(files)
    with PublicServer(publishing.root) as server:
        pages, cursor = [], "abc"  # As short as the first release's cursors.
        while cursor:
            result = server.call("list_evidence_bundles", cursor=cursor, limit=1)["result"]
            pages.append([row["path"] for row in result["bundles"]])
            cursor = result["next_cursor"]
    assert pages == [[path for path in files if files[path] == text] for text in sorted(alike, key=sha256)]
    assert sorted(map(len, pages)) == [1, 1, 2]
