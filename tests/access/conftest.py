import pytest

from control_plane.state.database import Database
from control_plane.state.tokens import Tokens


@pytest.fixture
def tokens(tmp_path):
    with Database(tmp_path / "state.sqlite3", create=True) as database:
        yield Tokens(database)
