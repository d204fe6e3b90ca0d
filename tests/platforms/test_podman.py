"""A real Podman, through its Docker API."""

import os
from contextlib import closing
from io import BytesIO

import docker
import pytest

from control_plane.config.load import Config
from control_plane.errors import SandboxFault
from control_plane.sandboxes.choice import set_up
from control_plane.sandboxes.docker.engine import Container
from sandbox_worker.messages import SCRATCH_FOLDERS
from tests.platforms.promises import REPORTING, each_promise, land_with_a_report
from tests.support.sandboxes import MANY_FILES

pytestmark = [pytest.mark.given("UNI_TEST_PODMAN"), pytest.mark.xdist_group("podman")]


@pytest.fixture
def kind(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", os.environ["UNI_TEST_PODMAN"])
    set_up(Config(sandbox={"kind": "docker"}), print)
    return "docker"


@pytest.fixture
def podman(kind):
    with closing(docker.from_env()) as client:
        yield client


@each_promise
def test_podman_keeps(bench, promise):
    promise(bench)
    bench.close()
    assert bench.in_engine() == ([], [])


def test_a_change_lands_with_its_report_and_the_receipt_names_podman(open_gate, kind):
    gate = open_gate(REPORTING, sandbox=kind, env={"UNI_GATE_SANDBOX__SPARES": "0"})
    assert land_with_a_report(gate)["sandbox"]["engine"] == "podman"


def test_a_server_has_overlays_and_sweeps_no_one_else_s_volumes(bench, podman):
    theirs = podman.volumes.create(f"{bench.owner}-theirs")
    podman.volumes.create(f"{bench.owner}-left", labels={"uni-gate.owner": bench.owner})
    bench.create(MANY_FILES).open(serving=True, sandbox={"spares": 0})
    assert bench.says("mv many/1 moved; stat -f -c %T .") == "overlayfs\n"
    bench.close()
    [snapshot] = bench.snapshots()
    bench.open(serving=True, sandbox={"spares": 0}).says("true")
    bench.close()
    assert (bench.left_in_engine(), bench.snapshots()) == ([], [snapshot])
    assert theirs in podman.volumes.list()
    theirs.remove()


def test_podman_mounts_no_tmp_of_its_own_which_could_come_out_on_top(bench):
    places = bench.create().open().says("cut -d ' ' -f 2 /proc/mounts").split()
    assert [places.count(place) for place in SCRATCH_FOLDERS] == [1] * 4


def test_a_kill_that_the_cgroup_around_the_container_counts_is_still_the_limit(bench, monkeypatch):
    """The counters stand in for cgroup v2's."""
    real, counters = Container.ask, f"oom 0 oom_kill 1 peak {96 << 20}"
    monkeypatch.setattr(
        Container, "ask", lambda it, *words: counters if words == ("memory_counters",) else real(it, *words)
    )
    assert bench.create().open(memory_mib=96).run("true").limit_passed == "memory"


def test_a_removal_does_not_wait_for_the_first_process_to_agree(bench, podman):
    signals = []

    def look(*_):
        for each in bench.in_engine()[0]:
            signals.append(podman.api.inspect_container(each["Id"])["Config"]["StopSignal"])

    bench.create().open().sandboxes.run(bench.job("echo"), look)
    assert len(signals) == 2
    assert set(signals) <= {"9", "SIGKILL"}


def test_an_open_folder_under_the_image_s_run_is_no_way_past_the_disk_limit(bench, podman):
    recipe = f"FROM {Config().sandbox.image}\nUSER 0\nRUN install -d -m 1777 /run/open\n"
    podman.images.build(fileobj=BytesIO(recipe.encode()), tag=f"{bench.owner}:1", rm=True)
    bench.create().open(sandbox={"image": f"{bench.owner}:1"}).says("test ! -e /run/open")
    podman.images.remove(f"{bench.owner}:1")


@pytest.mark.parametrize(("option", "limit"), [("mem_limit", "memory_mib"), ("pids_limit", "processes")])
def test_a_limit_that_the_engine_dropped_is_never_claimed(bench, monkeypatch, option, limit):
    real = docker.APIClient.create_host_config
    dropped = {option: None, "memswap_limit": None}
    monkeypatch.setattr(
        docker.APIClient, "create_host_config", lambda api, **host: real(api, **host | dropped)
    )
    with pytest.raises(SandboxFault, match=f"does not show these limits: {limit}\\."):
        bench.create().open().run("true")


def test_a_scratch_disk_without_its_size_is_never_claimed(bench, monkeypatch):
    real = docker.APIClient.create_volume

    def without_options(api, name, driver, _options, labels):
        return real(api, name, driver, {}, labels)

    monkeypatch.setattr(docker.APIClient, "create_volume", without_options)
    with pytest.raises(SandboxFault, match="does not show these limits: disk_mib"):
        bench.create().open().run("true")
