"""Reading a diff strictly, applying it on trial, and judging the paths that it touches."""
