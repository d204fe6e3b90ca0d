"""The section that governs proofs."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from control_plane.config.section import Section


class ProofConfig(Section):
    enabled: bool = True
    """Whether each rehearsal is followed by a proof."""
    test_files: list[str] = []
    """More globs of test files, their data and their runner's settings. `*` also matches `/`."""
    repeats: NonNegativeInt = 2
    """How often a failure must come again before a test counts as turning green or as broken."""
    budget_seconds: NonNegativeFloat = 120
    """How long the runs that undo a change's hunks may take together."""
    least_patience_seconds: PositiveFloat = 30
    """A proof's run is stopped after five times as long as the change's or the base's, but never sooner."""
