"""Everything that knows git: one door to the program, and one file per concept."""
