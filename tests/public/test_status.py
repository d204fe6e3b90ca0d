import asyncio
import json
import socket
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from control_plane.config.status import StatusConfig
from control_plane.publishing import allowlists, sources
from control_plane.publishing.status import self_audit_help
from schemas.public_folder import LEDGER
from tests.public.rig import TEMPLATES, sha256

COMPONENTS = ["obs", "restreamer", "phoenix", "colony", "node2"]
SHOW = {"air_level": "LIVE", "program_scene": "COLONY", "streaming": True, "colony_count": 5}
KIN = {
    "id": "UNI-0-1",
    "kin": 0,
    "active_organs": ["spine"],
    "novelty_gain": 0.25,
    "memory_bin_path": "runs/colony/UNI-0-1.bin",
    "memory_bin_sha256": "ab" * 32,
    "memory_bin_size_bytes": 10,
    "last_saved_utc": "2026-07-13T09:30:00Z",
}
CHIP = {"emu_flavor": "jit", "schedulers_online": 8, "logical_processors": 8, "dirty_cpu_schedulers": 8}
AUDIT = {"jit_active": True, "on_chip": CHIP, "board_snapshot_hash": "cd" * 32, "kins": [KIN]}
PHOENIX = {"producer_up": True, "director_up": True, "driver": "producer", "verdict": "LIVE"}
COLONY_GATE = {"colony_count": 5, "rcon_players": 6, "director_present": True, "verdict": "PASS"}
PRIVATE = {"overlay": "SECRET prose", "guests": ["SECRET"], "stream_key": "SECRET", "error": "SECRET:4000"}


@pytest.fixture
def refusing_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def found(publishing, name):
    publishing.probe()
    everything = b"".join(publishing.files().values())
    for leak in (b"SECRET", b"127.0.0.1", bytes(publishing.repo.root)):
        assert leak not in everything
    return publishing.folder.finding(name)


def python(code):
    return [sys.executable, "-S", "-c", code]


@pytest.mark.parametrize("name", ["health", "show_state", "scenes"])
def test_what_is_not_configured_has_a_reason_and_no_result(publishing, name):
    assert list(found(publishing, name)) == ["reason"]


def test_health_follows_each_component(publishing, source, refusing_port):
    dead = f"tcp://127.0.0.1:{refusing_port}"
    addresses = [f"tcp://127.0.0.1:{source.port}", f"{source.url}/a", f"{source.url}/b", dead, dead]
    publishing.restart(health=dict(zip(COMPONENTS, addresses, strict=True)))
    for pages, states in (({"/a": 200, "/b": 503}, ["up", "down"]), ({"/a": 404, "/b": 200}, ["down", "up"])):
        source.pages = pages
        expected = dict(zip(COMPONENTS, ["up", *states, "down", "unreachable"], strict=True))
        assert found(publishing, "health") == {"result": expected}


def test_a_component_without_an_address_is_named_and_not_called_down(publishing, source):
    publishing.restart(health={"obs": f"tcp://127.0.0.1:{source.port}"})
    finding = found(publishing, "health")
    assert finding["result"] == {"obs": "up"}
    assert "restreamer, phoenix, colony, node2" in finding["reason"]


def test_sources_are_asked_in_parallel(publishing, source):
    everyone = threading.Barrier(len(COMPONENTS), timeout=5)
    source.pages = {"/": lambda: [everyone.wait()]}
    publishing.restart(health=dict.fromkeys(COMPONENTS, source.url))
    assert found(publishing, "health")["result"] == dict.fromkeys(COMPONENTS, "up")


def test_the_show_state_follows_its_pointers_and_drops_the_rest(publishing, source):
    publishing.repo.write(TEMPLATES)
    publishing.restart(show_state=source.url, show_state_pointers={"colony_count": "/a~1b/1/n"})
    for count in (3, 4):
        source.pages = {"/": SHOW | PRIVATE | {"a/b": [0, {"n": count}]}}
        assert found(publishing, "show_state") == {"result": SHOW | {"colony_count": count}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them_give_the_same_result(publishing, encoding):
    typed = SHOW | {"air_level": " live", "program_scene": "colony ", "colony_count": 5.0}
    templates = {"groups": [{"scenes": ["STANDBY", {"name": "COLONY"} | PRIVATE]}, {"scenes": ["STANDBY"]}]}
    for path, value in (("state.json", typed), (*TEMPLATES, templates)):
        publishing.repo.write({path: json.dumps(value, indent=1).replace("\n", "\r\n").encode(encoding)})
    publishing.restart(show_state="state.json")
    assert found(publishing, "show_state") == {"result": SHOW}
    assert found(publishing, "scenes") == {"result": {"scenes": ["STANDBY", "COLONY"]}}


@pytest.mark.parametrize(
    ("page", "why"),
    [
        (SHOW | {"program_scene": "SECRET guest"}, "not a known scene"),
        (SHOW | {"air_level": "SECRET"}, "no valid air_level"),
        (SHOW | {"colony_count": True}, "no valid colony_count"),
        (SHOW | {"streaming": None}, "no valid streaming"),
        (b"<html>SECRET", "not valid JSON at line 1"),
        (b"[" * 100_000, "not valid JSON"),
        (b" " * (2 << 20), "larger than"),
        (500, "HTTP 500"),
    ],
    ids=range(8),
)
def test_a_malformed_show_state_replaces_the_last_good_one(publishing, source, page, why):
    publishing.repo.write(TEMPLATES)
    publishing.restart(show_state=source.url)
    source.pages = {"/": SHOW}
    assert found(publishing, "show_state") == {"result": SHOW}
    source.pages = {"/": page}
    finding = found(publishing, "show_state")
    assert "result" not in finding
    assert why in finding["reason"]


def test_the_scene_list_is_never_read_through_a_link(publishing):
    publishing.repo.write(
        {"x": '{"groups": [{"scenes": ["SECRET"]}]}', next(iter(TEMPLATES)): ("120000", "../../x")}
    )
    assert "not a regular file" in found(publishing, "scenes")["reason"]


def test_the_self_audit_always_has_the_gate(publishing):
    publishing.repo.commit({LEDGER: "row\n"})
    reply = asyncio.run(publishing.publisher.self_audit())
    assert (reply["ok"], reply["tool"], set(reply["data"])) == (
        True,
        "uni_self_audit",
        {"gate", "generated_at"},
    )
    own = {"head": publishing.repo.head(), "ledger_sha256": sha256("row\n")}
    assert reply["data"]["gate"] == own | publishing.record.gate_facts() | {
        "verdicts": dict.fromkeys(("PASS", "PARTIAL", "FAIL"), 0)
    }
    assert "novelty_gain" not in reply["help"]
    assert "not a felt state" in self_audit_help(StatusConfig(colony_url="http://colony.invalid"))


def test_the_self_audit_passes_only_allowed_fields_of_the_colony(publishing, source):
    outside = [
        KIN | PRIVATE | {"memory_bin_path": path}
        for path in ("/SECRET", "C:\\SECRET", "../SECRET", "~/SECRET")
    ]
    source.pages = {
        "/internal/self_audit": AUDIT
        | PRIVATE
        | {"gate": "SECRET", "on_chip": CHIP | PRIVATE, "kins": [KIN, *outside]},
        "/producer/health": PHOENIX | PRIVATE,
    }
    publishing.restart(colony_url=source.url, colony_gate_command=["echo", json.dumps(COLONY_GATE | PRIVATE)])
    assert publishing.folder.finding("self_audit")["result"]["evidence_class"] == "pending"
    reply = found(publishing, "self_audit")["result"]
    pathless = {key: value for key, value in KIN.items() if key != "memory_bin_path"}
    colony = {key: value for key, value in reply["data"].items() if key not in ("gate", "generated_at")}
    assert colony == AUDIT | {"kins": [KIN, *[pathless] * 4], "phoenix": PHOENIX, "colony_gate": COLONY_GATE}
    assert reply["ok"]
    source.pages["/producer/health"] = PHOENIX | {"director_up": False}
    assert asyncio.run(publishing.publisher.self_audit())["data"]["phoenix"]["director_up"] is False


@pytest.mark.parametrize("page", [503, b"SECRET", [], PHOENIX | {"verdict": "error: SECRET.lan:4000"}])
def test_one_failing_source_makes_the_audit_pending_and_keeps_the_others(publishing, source, page):
    source.pages = {"/internal/self_audit": AUDIT, "/producer/health": page}
    publishing.restart(colony_url=source.url)
    reply = found(publishing, "self_audit")["result"]
    assert (reply["ok"], reply["evidence_class"], reply["data"]["kins"]) == (False, "pending", [KIN])
    assert "phoenix" not in reply["data"]
    assert "/producer/health" in reply["data"]["reason"]
    assert reply["how_to_fix"]


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (["/SECRET/absent"], "not reachable"),
        (python("import sys; sys.exit('SECRET')"), "status 1"),
        (["yes"], "larger than"),
    ],
)
def test_a_failing_command_makes_the_audit_pending(publishing, command, why):
    publishing.restart(colony_gate_command=command)
    assert why in found(publishing, "self_audit")["result"]["data"]["reason"]


def test_dead_sources_are_pending(publishing, refusing_port):
    publishing.repo.write(TEMPLATES)
    publishing.restart(colony_url=f"http://127.0.0.1:{refusing_port}", show_state="absent.json")
    assert "not reachable" in found(publishing, "show_state")["reason"]
    assert found(publishing, "self_audit")["result"]["data"]["reason"].count("not reachable") == 2


def test_slow_sources_are_given_up_and_the_command_is_killed(publishing, source):
    publishing.repo.write(TEMPLATES)
    source.pages = dict.fromkeys(["/", "/internal/self_audit", "/producer/health"], source.hang)
    command = ["sh", "-c", "echo $$ > pid; exec sleep 600"]
    publishing.restart(
        health={"obs": source.url}, show_state=source.url, colony_url=source.url, colony_gate_command=command
    )
    assert found(publishing, "health")["result"] == {"obs": "down"}
    assert "in time" in publishing.folder.finding("show_state")["reason"]
    assert publishing.folder.finding("self_audit")["result"]["data"]["reason"].count("in time") == 3
    assert not Path("/proc", publishing.repo.read("pid").strip()).exists()


@pytest.mark.parametrize(
    "section",
    [
        {"health": {"ob": "tcp://host:1"}},
        {"health": {"obs": "tcp://host"}},
        {"health": {"obs": "host:1"}},
        {"show_state": "ftp://host/x"},
        {"show_state_pointers": {"streaming": "streaming"}},
    ],
)
def test_a_mistyped_source_is_a_config_error(section):
    with pytest.raises(ValidationError):
        StatusConfig(**section)


@given(
    st.recursive(
        st.none() | st.floats() | st.text() | st.sampled_from(list(SHOW.values())),
        lambda inner: (
            st.lists(inner) | st.dictionaries(st.sampled_from([*SHOW, *AUDIT, "groups", "scenes"]), inner)
        ),
        max_leaves=12,
    )
)
def test_any_json_is_either_sanitised_or_a_source_fault(document):
    for read in (
        allowlists.scene_names,
        lambda value: allowlists.show_state(value, {}, ["COLONY"]),
        lambda value: allowlists.allowed_fields(allowlists.ColonyAudit, AUDIT | {"kins": [value]}),
    ):
        try:
            assert json.dumps(read(document), allow_nan=False)
        except sources.SourceFault as fault:
            assert len(str(fault)) < 60
