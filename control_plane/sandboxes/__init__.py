"""Single-use sandboxes behind one interface."""
