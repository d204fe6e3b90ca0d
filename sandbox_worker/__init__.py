"""What runs inside a sandbox. It needs only Python 3.9's standard library and git."""
