"""The section that governs the Kubernetes sandbox."""

from pathlib import Path

from pydantic import Field, PositiveFloat

from control_plane.config.section import Section


class KubernetesConfig(Section):
    kubeconfig: Path | None = None
    """How to reach the cluster. If unset, the control plane must run in it, and uses its service account."""
    namespace: str = Field(default="uni-gate", pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")
    """Where Jobs are created."""
    image: str | None = None
    """An image that the nodes can pull, with `python3` and `git`. The default is `sandbox.image`."""
    runtime_class: str | None = None
    """The pods' RuntimeClass."""
    node_selector: dict[str, str] = {}
    """Labels that a node must have."""
    cpu: str = "250m"
    """CPU that each pod reserves. It may use more."""
    start_seconds: PositiveFloat = 120
    """How long a pod may take to be scheduled, pull its image and start."""
    silence_seconds: PositiveFloat = 30
    """How long the cluster may stay silent before the connection counts as lost."""
