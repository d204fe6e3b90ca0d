from tests.sandboxes.conftest import bench

__all__ = ["bench"]
