"""Sandboxes from bubblewrap."""
