"""The record: its formats, and the verifier, which alone can make a verified entry."""
