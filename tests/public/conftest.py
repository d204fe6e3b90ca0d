import pytest

from tests.public.rig import PublicServer, Publishing, StatusSource


@pytest.fixture
def publishing(tmp_path):
    with Publishing(tmp_path) as rig:
        yield rig


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A repository, its publisher and a real public server with the default limits."""
    with Publishing(tmp_path_factory.mktemp("served")) as rig, PublicServer(rig.root) as server:
        rig.server = server
        yield rig


@pytest.fixture
def source():
    with StatusSource() as server:
        yield server
