"""Manners for the files that both people and the gate write to."""

from control_plane.errors import GateError


def line_ending(content: bytes) -> bytes:
    end = content.find(b"\n")
    return b"\r\n" if end > 0 and content[end - 1 : end] == b"\r" else b"\n"


def require_utf8(path: str, content: bytes) -> None:
    """Adding UTF-8 to a UTF-16 file would ruin it."""
    if b"\0" in content[:64]:
        raise GateError(f"{path} is not UTF-8 text (it may be UTF-16).", "Save the file as UTF-8.")
