"""The gate itself: checks, requests, sandboxes, evidence, and the ways to reach them."""
