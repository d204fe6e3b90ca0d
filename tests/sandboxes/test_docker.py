"""What is particular to Docker: the image, and an engine that comes and goes."""

from contextlib import closing
from io import BytesIO

import docker
import pytest

from control_plane.config.load import Config
from control_plane.errors import GateError, SandboxFault
from control_plane.sandboxes.choice import pick_sandbox, set_up
from tests.support.engine_proxy import EngineProxy
from tests.support.sandboxes import MANY_FILES, set_up_once
from tests.support.waiting import eventually

pytestmark = [pytest.mark.docker, pytest.mark.parametrize("kind", ["docker"])]


@pytest.fixture
def proxy(bench, monkeypatch):
    set_up_once("docker")
    with closing(EngineProxy()) as proxy:
        monkeypatch.setenv("DOCKER_HOST", proxy.address)
        yield proxy
        proxy.away = False
        bench.close()
        assert bench.left_in_engine() == []


@pytest.fixture
def images(bench):
    """The engine's images, of which the one that is named after the bench is removed afterwards."""
    set_up_once("docker")
    with closing(docker.from_env()) as client:
        yield client.images
        bench.close()
        for image in client.images.list(bench.owner):
            for tag in image.tags:
                if tag.startswith(bench.owner):
                    client.images.remove(tag)


def test_a_server_starts_without_its_engine_and_works_when_it_is_back(bench, proxy):
    assert pick_sandbox() == "docker"
    proxy.vanish()
    assert pick_sandbox() == "bwrap"
    bench.create(MANY_FILES).open(serving=True, sandbox={"spares": 1}).sandboxes.prepare(bench.tree())
    with pytest.raises(SandboxFault, match="Docker engine cannot be reached"):
        bench.run("true")
    proxy.away = False
    assert bench.says("stat -f -c %T .") == "overlayfs\n"


def test_passing_faults_before_the_job_are_retried(bench, proxy):
    proxy.drop_once = [b"/containers/create", b"/exec ", b'["Stage"']
    assert bench.create().open().says("echo ran") == "ran\n"
    assert proxy.drop_once == []


def test_a_fault_is_not_retried_once_the_job_has_been_sent(bench, proxy):
    proxy.drop_once = [b'["Launch"']
    with pytest.raises(SandboxFault):
        bench.create().open().run("true")


@pytest.mark.parametrize("mishap", ["vanish", "cut"])
def test_an_engine_that_goes_away_under_a_launcher_gives_no_verdict(bench, proxy, mishap):
    job = bench.create().open().job("echo; sleep 100")
    with pytest.raises(SandboxFault, match="engine"):
        bench.sandboxes.run(job, lambda *_: getattr(proxy, mishap)())


def test_spares_that_lost_their_engine_are_not_used(bench, proxy):
    bench.create(MANY_FILES).open(serving=True).says("true")
    eventually(lambda: len(bench.idle_sandboxes()) >= 2)
    proxy.cut()
    assert bench.says("echo ran") == "ran\n"


def test_a_missing_image_is_a_fault_until_it_is_built(bench, images):
    sandbox = {"kind": "docker", "image": f"{bench.owner}:1"}
    with pytest.raises(SandboxFault, match="no image"):
        bench.create().open(sandbox=sandbox).run("true")
    said = []
    for _ in range(2):
        set_up(Config(sandbox=sandbox), said.append)
    assert len(said) == 1
    assert bench.run("true").sandbox["image"] == images.get(sandbox["image"]).id


def test_a_base_that_cannot_be_built_on_is_named(bench, monkeypatch):
    monkeypatch.setenv("UNI_GATE_SANDBOX__BASE_IMAGE", "Not-A-Name")
    with pytest.raises(GateError, match="could not be built from Not-A-Name"):
        set_up(Config(sandbox={"kind": "docker", "image": f"{bench.owner}:1"}), print)


def test_an_image_gives_its_variables_but_not_its_volumes_and_a_rebuild_counts_at_once(bench, images):
    bench.create().open(serving=True, sandbox={"image": f"{bench.owner}:current", "spares": 1})
    for version in ("one", "two"):
        recipe = f"FROM {Config().sandbox.image}\nENV VERSION={version}\nVOLUME /run/lock\nENTRYPOINT false\n"
        image, _ = images.build(fileobj=BytesIO(recipe.encode()), tag=f"{bench.owner}:{version}", rm=True)
        image.tag(bench.owner, "current")
        assert bench.says("echo $VERSION; ! touch /run/lock/new") == f"{version}\n"
