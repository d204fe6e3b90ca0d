"""Giving up for good the capabilities that set up the loopback, before the worker reads its first order."""

import ctypes
import os
import struct

_SET_DUMPABLE, _DROP_FROM_BOUNDING_SET = 4, 24
_CAPABILITY_VERSION = 0x20080522


def drop(user: int) -> None:
    with open("/proc/self/status") as file:
        bounding = next(int(line.split()[1], 16) for line in file if line.startswith("CapBnd:"))
    for capability in range(bounding.bit_length()):
        _prctl(_DROP_FROM_BOUNDING_SET, capability)
    if os.getuid() != user:
        for stream in (1, 2):
            os.fchmod(stream, 0o666)  # Or the launcher could not open /dev/stdout.
        os.setuid(user)
        _prctl(_SET_DUMPABLE, 1)  # Or /proc/self would stay root's.
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0))
    _call("capset", header, ctypes.create_string_buffer(24))


def _prctl(option: int, value: int) -> None:
    _call("prctl", *map(ctypes.c_ulong, (option, value, 0, 0, 0)))


def _call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name} failed, so the worker keeps privileges")
