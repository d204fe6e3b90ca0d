"""The section that names the sources of the public status documents."""

from control_plane.config.section import Section


class StatusConfig(Section):
    health: dict[str, str] = {}
    """Component to address."""
