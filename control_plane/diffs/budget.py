"""What one diff may cost, since a few bytes of it can ask for a great deal of memory or searching."""

from control_plane.config.gate import DiffConfig
from control_plane.diffs.sections import REMAKE, Section

SPLIT = "Split the change into smaller proposals, or ask the operator to raise `diff.{}` in the config."
_WORK_PER_BYTE = 8


class Budget:
    def __init__(self, limits: DiffConfig, inflated: int = 0) -> None:
        self.inflated = inflated
        self._limit = limits.max_inflated_bytes
        self._work_left = _WORK_PER_BYTE * max(limits.max_inflated_bytes, DiffConfig().max_inflated_bytes)

    def grow(self, size: int, section: Section) -> None:
        self.inflated += size
        if self.inflated > self._limit:
            raise section.refusal(
                f"The diff is too large: its binary sections and copies inflate past the limit of "
                f"{self._limit:,} bytes",
                SPLIT.format("max_inflated_bytes"),
            )

    def work(self, cost: int, section: Section) -> None:
        """Count bytes searched, or the like of it."""
        self._work_left -= cost
        if self._work_left < 0:
            raise section.refusal("The diff has too many misnumbered hunks or delta steps to check", REMAKE)
