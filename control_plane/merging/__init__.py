"""Bringing landed changes onto a branch."""
