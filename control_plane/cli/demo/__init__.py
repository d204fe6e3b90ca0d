"""The demo: the real commands and servers, on a scratch repository."""
