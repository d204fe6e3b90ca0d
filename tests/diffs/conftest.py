import pytest

from control_plane.git.repository import open_repository
from tests.support.repos import Repo
from tests.support.trees import Trees


def _trees(folders, *init_options):
    with open_repository(Repo.create(folders.mktemp("trees"), None, *init_options).root) as repository:
        yield Trees(repository)


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    yield from _trees(tmp_path_factory)


@pytest.fixture(scope="module")
def sha256_trees(tmp_path_factory):
    yield from _trees(tmp_path_factory, "--object-format=sha256")
