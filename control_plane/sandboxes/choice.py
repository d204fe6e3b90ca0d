"""From the config to a supply of sandboxes. Each kind is imported only when it is used."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from control_plane.config.load import Config
from control_plane.config.sandbox import SandboxKind
from control_plane.errors import GateError
from control_plane.git.repository import Repository
from control_plane.sandboxes.differences import Differences
from control_plane.sandboxes.folders import Folders
from control_plane.sandboxes.interface import Sandboxes
from control_plane.sandboxes.platform import require_linux
from control_plane.sandboxes.runtime import Runtime, SnapshotRuntime
from control_plane.sandboxes.snapshots import Snapshots
from control_plane.sandboxes.spares import SupplyWithSpares
from control_plane.sandboxes.supply import Supply
lazy from control_plane.sandboxes.bwrap import host as bwrap_host
lazy from control_plane.sandboxes.bwrap.runtime import Bubblewrap
lazy from control_plane.sandboxes.docker import host as docker_host
lazy from control_plane.sandboxes.docker.runtime import Docker
lazy from control_plane.sandboxes.kubernetes.runtime import KubernetesRuntime


def open_sandboxes(
    config: Config, repository: Repository, *, owner: str, cache: Path | None, hidden: Sequence[Path] = ()
) -> Sandboxes:
    """With a `cache` folder, sweep the owner's leftovers, keep a snapshot and start sandboxes early.

    No launcher sees the checkout, the cache or the `hidden` folders, such as the state folder.
    """
    require_linux()
    folders = Folders(config.launcher, repository, [*hidden, *([cache] if cache else [])])
    runtime = _runtime(config, folders, owner, cache)
    differences = Differences(repository.store)
    if cache is None:
        return Supply(runtime, config.launcher, folders, differences)
    snapshots = None
    if isinstance(runtime, SnapshotRuntime):
        snapshots = Snapshots(runtime, differences, folders.tree_date, cache / "snapshot.json")
    return SupplyWithSpares(runtime, config, folders, differences, snapshots)


def _runtime(config: Config, folders: Folders, owner: str, cache: Path | None) -> Runtime:
    match config.sandbox.kind:
        case "bwrap":
            return Bubblewrap(config.launcher, folders, cache)
        case "docker":
            return Docker(config, folders, owner, serving=cache is not None)
        case "kubernetes":
            _check_kubernetes(config)
            return KubernetesRuntime(config, owner)


def _check_kubernetes(config: Config) -> None:
    if find_spec("kubernetes") is None:
        raise GateError(
            "The Kubernetes client is not installed.", "Install uni-gate with its `kubernetes` extra."
        )
    if config.launcher.read_only or config.launcher.copies:
        raise GateError(
            "A pod cannot see this machine's folders, which `launcher.read_only` or `launcher.copies` names.",
            "Put the dependencies into the image, and remove those keys; see docs/launchers.md.",
        )


def pick_sandbox() -> SandboxKind:
    return "docker" if docker_host.engine_answers() else "bwrap"


def set_up(config: Config, say: Callable[[str], None]) -> None:
    """Make the chosen kind usable, or raise a GateError that says how to."""
    require_linux()
    match config.sandbox.kind:
        case "bwrap":
            bwrap_host.check()
        case "docker":
            docker_host.build_if_missing(config.sandbox, say)
        case "kubernetes":
            _check_kubernetes(config)


def advice(config: Config) -> list[str]:
    """What works here, but less well than it could. For after `set_up`."""
    match config.sandbox.kind:
        case "bwrap":
            return bwrap_host.advice()
        case "docker":
            return docker_host.advice()
        case "kubernetes":
            return []
