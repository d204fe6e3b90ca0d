"""The seven checks that a proposal passes before any human is asked."""
