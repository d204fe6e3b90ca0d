"""What we ask of the cluster, and what its answers mean. Nothing here talks to it."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from control_plane.config.load import Config
from control_plane.config.section import MIB
from control_plane.errors import SandboxFault
from control_plane.sandboxes.accounts import account_files
from control_plane.sandboxes.seccomp import seccomp_filter
from control_plane.sandboxes.worker import python_command, source_of, worker_source
from sandbox_worker.messages import WORK

Object = Mapping[str, Any]

CONTAINER = "worker"
OWNER_LABEL = "uni-gate/owner"
PROPOSE_AGAIN = "Propose the change again, with a new timestamp, once the cluster is well."
_KEEP_FINISHED_SECONDS = 300
_STAGING_SECONDS = 900
_WRITABLE = (WORK, "/tmp", "/var/tmp", "/dev/shm")
_STARTING = ("ContainerCreating", "PodInitializing")


def _command(config: Config, trailer: bytes) -> list[str]:
    init = (files("control_plane.sandboxes.kubernetes") / "pod_init.py").read_text()
    seccomp = seccomp_filter(network_namespace=False, ptrace=config.launcher.allow_ptrace)
    arguments = (seccomp, trailer, config.launcher.disk_mib * MIB)
    report = f"lambda: junit_line({config.launcher.report_mib * MIB})"
    readers = map(source_of, ("memory_counters", "junit_file"))
    source = "\n".join([init, *readers, f"enter(*{arguments!r}, memory_counters, {report})", worker_source()])
    command = [*python_command(source), f"processes={config.launcher.processes}"]
    return [word.replace("$", "$$") for word in command]  # The kubelet expands $(NAME).


def image_of(config: Config) -> str:
    return config.kubernetes.image or config.sandbox.image


def manifest(config: Config, name: str, owner: str, user: int, trailer: bytes) -> Object:
    cluster, launcher = config.kubernetes, config.launcher
    memory = {"memory": f"{launcher.memory_mib}Mi"}
    # No image knows the pod's random user, and annotations can be mounted as files without more rights.
    accounts = account_files(user)
    account_items = [
        {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['uni-gate/{file}']"}}
        for file in accounts
    ]
    annotations = {f"uni-gate/{file}": text for file, text in accounts.items()}
    container = {
        "name": CONTAINER,
        "image": image_of(config),
        "command": _command(config, trailer),
        "stdin": True,
        "stdinOnce": True,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        # All the memory is reserved, so that a crowded node does not look like a greedy launcher.
        "resources": {"requests": {"cpu": cluster.cpu, **memory}, "limits": memory},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "volumeMounts": [
            *({"name": "scratch", "mountPath": path, "subPath": path.strip("/")} for path in _WRITABLE),
            *({"name": "accounts", "mountPath": f"/etc/{file}", "subPath": file} for file in accounts),
        ],
    }
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "runtimeClassName": cluster.runtime_class,
        "nodeSelector": cluster.node_selector,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": user,
            "runAsGroup": user,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        # In memory the size is a hard limit. On disk it is only a reason to evict the pod later.
        "volumes": [
            {"name": "scratch", "emptyDir": {"medium": "Memory", "sizeLimit": f"{launcher.disk_mib}Mi"}},
            {"name": "accounts", "downwardAPI": {"items": account_items}},
        ],
    }
    lifetime = cluster.start_seconds + config.sandbox.idle_seconds + launcher.timeout_seconds
    labels = {OWNER_LABEL: owner}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": int(lifetime) + _STAGING_SECONDS,
            "ttlSecondsAfterFinished": _KEEP_FINISHED_SECONDS,
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
        },
    }


def container_status(pod: Object) -> Object:
    statuses = pod["status"].get("containerStatuses", [])
    return next((status for status in statuses if status["name"] == CONTAINER), {"state": {}})


def explain(item: Object) -> str:
    """The reason and the message of a condition, a state or an event."""
    return ": ".join(item[key].strip().rstrip(".") for key in ("reason", "message") if item.get(key))


def _condition(pod: Object, kind: str, status: str) -> Object | None:
    conditions = pod["status"].get("conditions", [])
    return next((each for each in conditions if (each["type"], each["status"]) == (kind, status)), None)


def undisturbed(pod: Object | None) -> Object:
    """The pod, unless the cluster has begun to take it away."""
    if pod and (cause := _condition(pod, "DisruptionTarget", "True")):
        raise SandboxFault(f"The pod was evicted ({explain(cause)}).", PROPOSE_AGAIN)
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        raise SandboxFault("The pod was deleted.", PROPOSE_AGAIN)
    if pod["status"].get("reason"):
        raise SandboxFault(f"The node stopped the pod ({explain(pod['status'])}).", PROPOSE_AGAIN)
    return pod


def is_running(pod: Object, image: str) -> bool:
    """False while there is hope. Raises SandboxFault when there is none."""
    state = container_status(undisturbed(pod))["state"]
    failure = state.get("waiting") or state.get("terminated")
    if failure and failure.get("reason") not in _STARTING:
        raise SandboxFault(
            f"The pod cannot run the image {image} ({explain(failure)}).",
            "Set kubernetes.image to an image that the nodes can pull, with python3 and git.",
        )
    return "running" in state


def why_unscheduled(pod: Object) -> str | None:
    cause = _condition(pod, "PodScheduled", "False")
    return explain(cause) if cause else None
