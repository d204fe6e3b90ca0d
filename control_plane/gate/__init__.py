"""The running gate: it takes proposals and decisions, and tells whoever waits."""
