"""What a release stored must open in every later one. The fixtures are never made again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from control_plane.errors import GateError
from control_plane.state import database as database_module
from control_plane.state.database import Database
from tests.support.gate import LiveGate, new_file
from tests.support.repos import Repo

FIXTURES = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_state_folder_and_landing_open_whole(fixture, tmp_path):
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
            assert gate.start().outcome(known["landed"]["request_id"]) == known["landed"]
            assert (gate.public_root / known["landed"]["receipt_path"]).exists()
            assert gate.approve(known["pending"])["verdict"] == "PASS"
            gate.land(new_file("newer"))
        finally:
            gate.stop()
    assert "Verified 3 landings" in gate.verify().stdout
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
