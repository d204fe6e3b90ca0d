"""Sandboxes as Jobs on a Kubernetes cluster: one pod each, never retried, driven over attach."""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from control_plane.config.load import Config
from control_plane.config.section import MIB
from control_plane.errors import SandboxFault
from control_plane.sandboxes.interface import Stream
from control_plane.sandboxes.kubernetes import job as jobs
from control_plane.sandboxes.kubernetes.api import CHECK_THE_CONNECTION, Namespace
from control_plane.sandboxes.kubernetes.attach import Attachment
from control_plane.sandboxes.kubernetes.job import PROPOSE_AGAIN, Object
from control_plane.sandboxes.memory_kills import exit_by_counters
from control_plane.sandboxes.runtime import KILLED, Exit, TransientFault, with_room
from sandbox_worker.junit_file import from_junit_line

# The kernel counts processes per user across the node, so each pod has a user of its own.
_USERS = range(1 << 20, 1 << 30)


def _looks_at(cluster: Namespace, job: str, seconds: float) -> Iterator[Object | None]:
    """The Job's pod, again and again for so long. A lost connection may come back until then."""
    started = time.monotonic()
    while True:
        elapsed = time.monotonic() - started
        try:
            yield cluster.pod_of(job)
        except TransientFault:
            if elapsed >= seconds:
                raise
        if elapsed >= seconds:
            return
        time.sleep(min(0.1 + elapsed / 20, 1))


def _delete(cluster: Namespace, job: str) -> None:
    with suppress(SandboxFault):  # Its deadline and its clean-up time see to a Job that we cannot reach.
        cluster.delete_jobs(fieldSelector=f"metadata.name={job}")


class Pod:
    def __init__(self, config: Config, cluster: Namespace, job: str, pod: Object, trailer: bytes) -> None:
        self._cluster, self._job = cluster, job
        self._silence_seconds = config.kubernetes.silence_seconds
        connection, report_bytes = cluster.attach(pod["metadata"]["name"]), config.launcher.report_mib * MIB
        self._streams = Attachment(connection, trailer, self._silence_seconds, report_bytes)
        self._killed = False
        digest = jobs.container_status(pod)["imageID"].rpartition("@")[2]
        self.sandbox: Mapping[str, str] = {"kind": "kubernetes", "image": digest}
        self.limits: Mapping[str, int | float | str] = {
            "memory_mib": config.launcher.memory_mib,
            "memory_by": "cgroup",
            "processes": config.launcher.processes,
            "disk_mib": config.launcher.disk_mib,
            "disk_by": "tmpfs",
            "network": "none",
            "ptrace": "allowed" if config.launcher.allow_ptrace else "refused",
        }

    def send(self, data: bytes) -> None:
        self._streams.send(data)

    def output(self) -> Iterator[tuple[Stream, bytes]]:
        return self._streams.output()

    def wait(self) -> Exit:
        # A dead link looks like a launcher that never ends, and must not be taken for one.
        if not self._streams.responsive:
            raise SandboxFault("The connection to the pod went silent.", CHECK_THE_CONNECTION)
        for seen in _looks_at(self._cluster, self._job, self._silence_seconds):
            try:
                pod = jobs.undisturbed(seen)
            except SandboxFault as disturbance:
                return Exit(KILLED, disturbance=disturbance)
            if self._killed and not self._streams.whole:
                return Exit(KILLED)
            if end := jobs.container_status(pod)["state"].get("terminated"):
                if self._streams.whole:
                    limit = int(self.limits["memory_mib"])
                    return exit_by_counters(end["exitCode"], end.get("message", ""), limit, in_pod=True)
                if end.get("reason") == "OOMKilled" and end["exitCode"]:
                    return Exit(KILLED)  # No counters are left to tell the pod's limit from the node's.
                break
        cause = (
            "The pod was stopped from outside, or the connection to it was lost, before the launcher's end."
        )
        return Exit(KILLED, disturbance=SandboxFault(cause, PROPOSE_AGAIN))

    def junit(self) -> list[bytes] | str:
        return from_junit_line(self._streams.report_line)

    def alive(self) -> bool:
        return self._streams.is_open()

    def kill(self) -> None:
        self._killed = self._killed or not self._streams.ended
        self._streams.hang_up()

    def remove(self) -> None:
        self._streams.close()
        _delete(self._cluster, self._job)


class KubernetesRuntime:
    def __init__(self, config: Config, owner: str) -> None:
        self._config, self._owner = config, owner

    @cached_property
    def _cluster(self) -> Namespace:
        return Namespace(self._config.kubernetes)

    def start(self, tree_mib: int = 0) -> Pod:
        config = with_room(self._config, tree_mib)
        cluster, job = self._cluster, f"uni-gate-{secrets.token_hex(8)}"
        trailer = b"\0" + secrets.token_hex(16).encode()
        try:
            cluster.create_job(jobs.manifest(config, job, self._owner, secrets.choice(_USERS), trailer))
            return Pod(config, cluster, job, self._running_pod(job), trailer)
        except BaseException:
            _delete(cluster, job)
            raise

    def identity(self) -> str:
        """Only a node knows the digest behind the name."""
        return self._config.kubernetes.model_dump_json(include={"runtime_class"}) + jobs.image_of(
            self._config
        )

    def sweep(self) -> None:
        self._cluster.delete_jobs(labelSelector=f"{jobs.OWNER_LABEL}={self._owner}")

    def close(self) -> None:
        with suppress(SandboxFault):
            self._cluster.close()

    def _running_pod(self, job: str) -> Object:
        seconds = self._config.kubernetes.start_seconds
        pod = None
        for seen in _looks_at(self._cluster, job, seconds):
            if seen or pod:
                pod = jobs.undisturbed(seen)
                if jobs.is_running(pod, jobs.image_of(self._config)):
                    return pod
        if pod and (cause := jobs.why_unscheduled(pod)):
            raise SandboxFault(
                f"The pod could not be scheduled in {seconds:g} s ({cause}).",
                "Add nodes, or change kubernetes.node_selector, kubernetes.cpu or launcher.memory_mib.",
            )
        warning = self._cluster.last_warning(pod["metadata"]["name"] if pod else job)
        raise SandboxFault(
            f"The pod did not start in {seconds:g} s ({jobs.explain(warning) if warning else 'no warning'}).",
            "Look at the namespace's events and quotas, or raise kubernetes.start_seconds.",
        )
