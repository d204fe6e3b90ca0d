"""What only a cluster can do to a launcher. The tests that all sandboxes share run there as well."""

import json
import queue
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from control_plane.config.load import Config
from control_plane.errors import SandboxFault
from control_plane.git.repository import open_repository
from control_plane.sandboxes.choice import open_sandboxes
from control_plane.sandboxes.interface import Job
from control_plane.sandboxes.kubernetes.job import manifest
from control_plane.sandboxes.kubernetes.runtime import KubernetesRuntime
from tests.support.cluster import Link, cluster_config, in_cluster, kubectl
from tests.support.repos import Repo
from tests.support.waiting import eventually

pytestmark = pytest.mark.kubernetes

NODE = "10.88.0.1"
# It would pass if it were asked to stop, and fail if it were killed. Neither may become a verdict.
WAITS = "trap 'exit 0' TERM; echo started; sleep 200 & wait"
UNTIL_RELEASED = "until [ -e /tmp/go ]; do sleep 0.1; done"
LISTENER = f"""
import socket
server = socket.create_server(("{NODE}", 0))
print(server.getsockname()[1], flush=True)
while True:
    print(server.accept()[0].recv(100).decode(), flush=True)
"""


def config_with(link=None, launcher=None, **settings):
    cluster = cluster_config(link) | settings
    return Config(sandbox={"kind": "kubernetes"}, launcher=launcher or {}, kubernetes=cluster)


class Bench:
    """Runs commands on a small tree, under an owner that no other test has."""

    def __init__(self, folder, stack):
        self.owner = secrets.token_hex(8)
        self._stack = stack
        self._tree = Repo.create(folder, {"a.txt": "a\n"}).git("rev-parse", "HEAD^{tree}")
        self._repository = stack.enter_context(open_repository(folder))
        self._pool = stack.enter_context(ThreadPoolExecutor())

    def _submit(self, command, on_output, settings):
        sandboxes = open_sandboxes(config_with(**settings), self._repository, owner=self.owner, cache=None)
        self._stack.callback(sandboxes.close)
        return self._pool.submit(sandboxes.run, Job(self._tree, b"", [], self._tree, command), on_output)

    def run(self, *command, **settings):
        return self._submit(command, None, settings).result()

    def start(self, script, **settings):
        """Returns once the launcher has printed something."""
        events = queue.SimpleQueue()
        running = self._submit(["bash", "-c", script], lambda _, data: events.put(data), settings)
        running.add_done_callback(events.put)
        assert events.get() is not running, running.result()
        return running

    def own(self, kind):
        return json.loads(kubectl("get", kind, "-l", f"uni-gate/owner={self.owner}", "-o", "json"))["items"]

    def release(self):
        # In the background, or the pod's end could kill this command too.
        touch = "(sleep 0.5; touch /tmp/go) >/dev/null 2>&1 &"
        kubectl("exec", self.own("pods")[0]["metadata"]["name"], "--", "sh", "-c", touch)

    def wait_until_job_is(self, condition):
        kubectl(
            "wait",
            "job",
            "-l",
            f"uni-gate/owner={self.owner}",
            f"--for=condition={condition}",
            "--timeout=90s",
        )


@pytest.fixture
def bench(tmp_path):
    with ExitStack() as stack:
        yield Bench(tmp_path / "repo", stack)


@pytest.fixture
def link():
    with closing(Link()) as link:
        yield link


def test_a_pod_has_no_credentials_and_its_image_is_recorded_by_digest(bench):
    running = bench.start(f"env; ls /run/secrets; {UNTIL_RELEASED}; exit 3")
    [pod] = bench.own("pods")
    bench.release()
    run = running.result()
    assert run.exit_code == 3
    assert b"KUBERNETES" not in run.stdout
    assert b"No such file" in run.stderr
    assert run.sandbox["image"].startswith("sha256:")
    assert pod["status"]["containerStatuses"][0]["imageID"].endswith(run.sandbox["image"])
    assert bench.own("jobs") == []


def test_a_launcher_cannot_reach_a_listener_that_an_unfiltered_pod_reaches(bench):
    with subprocess.Popen(in_cluster(sys.executable, "-c", LISTENER), stdout=subprocess.PIPE) as listener:
        try:
            address = (NODE, int(listener.stdout.readline()))
            call = (
                f"import socket, sys; socket.create_connection({address}, 20).sendall(sys.argv[1].encode())"
            )
            run = bench.run("python3", "-c", call, "launcher")
            assert run.exit_code == 1
            assert b"Address family not supported" in run.stderr

            twin = manifest(config_with(), f"twin-{bench.owner}", bench.owner, 1000, b"")
            twin["spec"]["template"]["spec"]["containers"][0]["command"] = ["python3", "-c", call, "twin"]
            kubectl("create", "-f", "-", stdin=json.dumps(twin))
            assert listener.stdout.readline() == b"twin\n"
        finally:
            listener.kill()


def test_a_launcher_cannot_signal_or_rewrite_the_process_that_reports_its_end(bench):
    run = bench.run("bash", "-c", "kill -INT 1; kill -KILL 1; echo >/proc/1/mem; exit 5")
    assert run.exit_code == 5
    assert b"Permission denied" in run.stderr


def delete(pod):
    kubectl("delete", "pod", pod, "--wait=false")


def delete_at_once(pod):
    kubectl("delete", "pod", pod, "--force", "--grace-period=0")


def evict(pod):
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
    kubectl("create", "--raw", f"/api/v1/namespaces/uni-gate/pods/{pod}/eviction", "-f", "-", stdin=eviction)


def expire(pod):
    kubectl("patch", "pod", pod, "--patch", '{"spec": {"activeDeadlineSeconds": 1}}')


@pytest.mark.parametrize(
    ("disturb", "reason"),
    [(delete, "deleted"), (delete_at_once, "deleted"), (evict, "evicted|deleted"), (expire, "stopped")],
)
def test_a_pod_that_the_cluster_takes_away_gives_no_verdict(bench, disturb, reason):
    running = bench.start(WAITS)
    disturb(bench.own("pods")[0]["metadata"]["name"])
    with pytest.raises(SandboxFault, match=reason):
        running.result()


def test_a_cut_connection_gives_no_verdict(bench, link):
    running = bench.start(WAITS, link=link)
    link.cut()
    with pytest.raises(SandboxFault, match="connection to it was lost"):
        running.result()


def test_a_launcher_that_exits_0_gives_no_verdict_if_some_of_its_output_was_lost(bench, link):
    running = bench.start(f"echo started; {UNTIL_RELEASED}; echo VERDICT: FAIL", link=link)
    link.silent = True
    bench.release()
    bench.wait_until_job_is("Complete")
    link.silent = False
    link.cut()
    with pytest.raises(SandboxFault, match=r"connection to it was lost|went silent"):
        running.result()


def test_a_lost_api_gives_no_verdict_and_the_pod_ends_by_itself(bench, link):
    running = bench.start(WAITS, link=link, silence_seconds=3)
    link.refusing = True
    link.cut()
    with pytest.raises(SandboxFault, match="API cannot be reached"):
        running.result()
    bench.wait_until_job_is("Failed")


def test_a_silent_connection_is_not_taken_for_a_launcher_out_of_time(bench, link):
    running = bench.start(
        "echo started; sleep 2", link=link, launcher={"timeout_seconds": 6}, silence_seconds=8
    )
    link.silent = True
    link.refusing = True
    with pytest.raises(SandboxFault, match="went silent"):
        running.result()


def test_a_quiet_launcher_is_not_taken_for_a_lost_connection(bench):
    assert bench.run("sleep", "6", silence_seconds=4).exit_code == 0


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        # The only "registry" in reach is the test cluster's own API.
        ({"image": "127.0.0.1:6443/missing:1"}, "cannot run the image 127.0.0.1:6443/missing:1 .*Pull"),
        ({"node_selector": {"pool": "none"}, "start_seconds": 6}, "could not be scheduled.*selector"),
        ({"runtime_class": "none", "start_seconds": 6}, 'did not start.*RuntimeClass "none" not found'),
        ({"namespace": "default"}, "403.*forbidden"),
        ({"cpu": "plenty"}, "400.*quantities"),
        ({"kubeconfig": "/no/such/file"}, "No way to the cluster was found in /no/such/file"),
    ],
)
def test_a_pod_that_cannot_start_says_why_and_leaves_no_job(bench, settings, reason):
    with pytest.raises(SandboxFault, match=reason):
        bench.run("true", **settings)
    assert bench.own("jobs") == []


def test_an_idle_pod_is_known_to_be_lost_with_its_connection(link):
    with closing(KubernetesRuntime(config_with(link), secrets.token_hex(8))) as runtime:
        pod = runtime.start()
        assert pod.alive()
        link.cut()
        eventually(lambda: not pod.alive())
        pod.remove()


def test_a_sweep_removes_the_owners_jobs_and_no_others(bench):
    config, other = config_with(node_selector={"pool": "none"}), secrets.token_hex(8)
    for owner in (bench.owner, other):
        kubectl("create", "-f", "-", stdin=json.dumps(manifest(config, f"left-{owner}", owner, 1000, b"")))
    with closing(KubernetesRuntime(config, bench.owner)) as runtime:
        runtime.sweep()
    assert bench.own("jobs") == []
    assert "deleted" in kubectl("delete", "job", f"left-{other}")


def test_the_namespace_refuses_a_pod_that_is_not_restricted():
    with pytest.raises(AssertionError, match='violates PodSecurity "restricted'):
        kubectl("run", "plain", "--image", cluster_config()["image"], "--dry-run=server")
