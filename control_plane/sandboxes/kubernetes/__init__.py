"""Sandboxes as Jobs on a Kubernetes cluster."""
