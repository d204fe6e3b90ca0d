"""What the worker gives up for good, before it reads its first order."""

import ctypes
import os
import struct

_SET_DUMPABLE, _SET_SECCOMP, _DROP_FROM_BOUNDING_SET = 4, 22, 24
_FILTER_MODE, _FILTER_STEP_BYTES = 2, 8
_CAPABILITY_VERSION = 0x20080522
_LANDLOCK_CREATE, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT = 444, 445, 446  # On x86-64 and ARM64 alike.
_BENEATH = 1
_CHANGE_ENTRIES = 0x3FF0  # Landlock's rights to make, remove and move each kind of file.


def drop(user: int) -> None:
    """The capabilities that set up the loopback."""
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


def load_filter(seccomp: bytes) -> None:
    code = ctypes.create_string_buffer(seccomp)
    steps = len(seccomp) // _FILTER_STEP_BYTES
    program = ctypes.create_string_buffer(struct.pack("HP", steps, ctypes.addressof(code)))
    _prctl(_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program))


def write_only_in(folders: "tuple[str, ...]") -> None:
    """For a root that cannot be mounted read-only. Outside `folders` it has no plain files to write to."""
    rules = _landlock(_LANDLOCK_CREATE, struct.pack("Q", _CHANGE_ENTRIES), 8, 0)
    for folder in folders:
        opened = os.open(folder, os.O_PATH)
        _landlock(_LANDLOCK_ADD_RULE, rules, _BENEATH, struct.pack("=Qi", _CHANGE_ENTRIES, opened), 0)
        os.close(opened)
    _landlock(_LANDLOCK_RESTRICT, rules, 0)
    os.close(rules)


def _landlock(*arguments: "int | bytes") -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return _call("syscall", *words, name="Landlock, which needs Linux 5.19,")


def _prctl(*arguments: int) -> None:
    _call("prctl", *map(ctypes.c_ulong, (*arguments, 0, 0, 0)[:5]))


def _call(function: str, *arguments: object, name: str = "") -> int:
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name or function} failed, so the worker keeps privileges")
    return result
