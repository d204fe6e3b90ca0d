"""Keeping the evidence ref, the journal and the files in a checkout in step."""
