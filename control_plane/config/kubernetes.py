"""The section that governs the Kubernetes sandbox."""

from control_plane.config.section import Section


class KubernetesConfig(Section):
    namespace: str = "uni-gate"
    """Where Jobs are created."""
