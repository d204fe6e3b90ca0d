from tests.sandboxes.conftest import bench, overlays

__all__ = ["bench", "overlays"]
