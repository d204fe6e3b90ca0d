"""What a release stored must open in every later one. The fixtures are never made again."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import httpx2
import pytest

from control_plane.errors import GateError
from control_plane.record.format1 import LandingV1
from control_plane.state import database as database_module
from control_plane.state.database import Database
from tests.support.gate import LAUNCHER, SPEC, LiveGate, new_file
from tests.support.repos import Repo

FIRST_RELEASE = "5f8a80e"
FIXTURES = sorted((Path(__file__).parent / "released").iterdir())
IN_THE_END = {"format-1": "3 landings", "format-2": "5 landings and 4 merges"}


def holds(now, then):
    """A later release may add fields, at any depth."""
    return all(holds(now[key], each) for key, each in then.items()) if isinstance(then, dict) else now == then


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_state_folder_and_its_record_open_whole(fixture, tmp_path):
    known, repo = json.loads((fixture / "facts.json").read_text()), Repo.create(tmp_path / "repo")
    repo.git("fetch", "-q", "--update-head-ok", fixture / "repository.bundle", "refs/*:refs/*")
    repo.git("reset", "-q", "--hard")
    gate = LiveGate(tmp_path, repo=repo)
    shutil.rmtree(gate.state)
    shutil.copytree(fixture / "state", gate.state)
    gate.agent_token, gate.operator_token = known["agent_token"], known["operator_token"]
    gate.cli("sync")
    gate.verify(known["landed"]["tag"])
    with gate.http:
        try:
            assert holds(gate.start().outcome(known["landed"]["request_id"]), known["landed"])
            assert (gate.public_root / known["landed"]["receipt_path"]).exists()
            assert gate.approve(known["pending"])["verdict"] == "PASS"
            gate.land(new_file("newer"))
        finally:
            gate.stop()
    assert f"Verified {IN_THE_END[fixture.name]}, in an unbroken chain" in gate.verify().stdout
    assert gate.audit()[0]["event"] == "token_added"


def test_a_migration_keeps_the_data_and_an_older_release_refuses_the_result(tmp_path, monkeypatch):
    path, released = (
        Path(shutil.copy(FIXTURES[0] / "state/state.sqlite3", tmp_path)),
        database_module.MIGRATIONS,
    )
    monkeypatch.setattr(database_module, "MIGRATIONS", [*released, "ALTER TABLE tokens ADD colour; broken"])
    with pytest.raises(GateError):
        Database(path)
    monkeypatch.setattr(database_module, "MIGRATIONS", [*released, "ALTER TABLE tokens ADD colour"])
    with Database(path) as database:
        assert database.rows("SELECT name, colour FROM tokens ORDER BY name") == [
            ("agent", None),
            ("operator", None),
        ]
    monkeypatch.undo()
    with pytest.raises(GateError, match="newer"):
        Database(path)
    with closing(sqlite3.connect(path)) as raw:
        assert raw.execute("PRAGMA user_version").fetchone() == (len(released) + 1,)


@pytest.mark.slow
def test_a_gate_that_the_first_release_ran_goes_on_as_one_chain(tmp_path):
    """Landed, pending and half-written requests, all made by that release's own code."""
    old = tmp_path / "release"
    old.mkdir()
    archive = Repo(Path(__file__).parents[2]).raw("-c", "safe.directory=*", "archive", FIRST_RELEASE)
    subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
    shutil.copy(Path(__file__).with_name("first_release_site.py"), old / "sitecustomize.py")
    files = {
        SPEC: f"---\ngate: fruit\nlauncher: {LAUNCHER}\n---\n",
        LAUNCHER: "#!/bin/sh -e\ntest ! -e bad\n",
    }
    gate = LiveGate(tmp_path, files, env={"PYTHONPATH": str(old)})
    crash = (
        "from tests.support.altered_server import *; crash_at('state.journal.Journal.begin', 'after', "
        "3); serve()"
    )
    with gate.http:
        try:
            gate.start([sys.executable, "-c", crash])
            landed = [gate.land(new_file(name)) for name in ("good", "bad")]
            gate.cli("adopt", landed[0]["tag"])
            pending, half_written = gate.file(new_file("pending")), gate.file(new_file("half"))
            with suppress(httpx2.TransportError):
                gate.decide(half_written)
            gate.process.wait(60)
            del gate.env["PYTHONPATH"]
            gate.start()
            assert all(gate.outcome(each["request_id"]).items() >= each.items() for each in landed)
            assert gate.outcome(half_written)["verdict"] == gate.approve(pending)["verdict"] == "PASS"
            assert gate.facts(pending)["command"] == ["/bin/sh", "-e", f"./{LAUNCHER}"]
            assert gate.facts(landed[0]["request_id"])["merge"]["state"] == "merged"
            gate.land(new_file("bad", "again"))
        finally:
            gate.stop()
    receipts = sorted(
        path.read_text().count("format: 1\n") for path in gate.public_root.rglob("uni_authored_*.md")
    )
    assert receipts == [0, 0, 1, 1, 1]
    rows = (gate.public_root / "evidence/gates.ndjson").read_text().splitlines()
    assert [json.loads(row)["verdict"] for row in rows] == ["PASS", "FAIL", "PASS", "FAIL"]
    gate.repo.git("update-ref", "-d", "refs/uni/evidence")
    gate.repo.git("tag", "-d", *gate.repo.git("tag").split())
    for keep in gate.repo.root.glob(".git/objects/pack/*.keep"):
        keep.unlink()
    gate.repo.git("gc", "-q", "--prune=now")
    gate.cli("sync")
    assert "Verified 5 landings, in an unbroken chain" in gate.verify().stdout
    assert [row["id"] for row in gate.audit()][:2] == [1, 2]


def test_the_types_of_format_1_are_frozen():
    schema = LandingV1.model_json_schema()
    released = Repo(Path(__file__).parents[2]).raw(
        "-c", "safe.directory=*", "show", f"{FIRST_RELEASE}:schemas/attestation.schema.json"
    )
    then = json.loads(released)

    def shape(part, definitions):
        if isinstance(part, list):
            return [shape(each, definitions) for each in part]
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            return shape(definitions[part["$ref"].rpartition("/")[2]], definitions)
        kept = {key: each for key, each in part.items() if key not in ("title", "description", "$defs")}
        return {
            key: sorted(each) if key == "required" else shape(each, definitions) for key, each in kept.items()
        }

    signed_then = then["properties"]["predicate"]["properties"]["uniLanding"]
    assert json.dumps(shape(schema, schema["$defs"]), sort_keys=True) == json.dumps(
        shape(signed_then, then["$defs"]), sort_keys=True
    )
