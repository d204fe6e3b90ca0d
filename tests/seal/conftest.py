import pytest

from control_plane.git.repository import open_repository
from tests.seal.rig import FILES, Rig
from tests.support.repos import Repo


@pytest.fixture(scope="package")
def rig(tmp_path_factory):
    """One repository for all: objects only accumulate, and each test sets the refs that it reads."""
    folder = tmp_path_factory.mktemp("seal")
    repo = Repo.create(folder / "repo", FILES)
    with open_repository(repo.root, folder) as repository:
        yield Rig(repo, repository, folder)
