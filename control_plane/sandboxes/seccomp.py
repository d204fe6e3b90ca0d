"""A seccomp filter that shuts the parts of the kernel that no test needs, for x86-64 and ARM64 at once."""

import errno
import socket
import struct

MACHINES = ("x86_64", "aarch64")
_ARCHITECTURES = (0xC000003E, 0xC00000B7)
# Each system call's number on each of MACHINES.
_REFUSED = {
    "acct": (163, 89),
    "add_key": (248, 217),
    "bpf": (321, 280),
    "chroot": (161, 51),
    "delete_module": (176, 106),
    "finit_module": (313, 273),
    "fsconfig": (431, 431),
    "fsmount": (432, 432),
    "fsopen": (430, 430),
    "fspick": (433, 433),
    "init_module": (175, 105),
    "kexec_file_load": (320, 294),
    "kexec_load": (246, 104),
    "keyctl": (250, 219),
    "mount": (165, 40),
    "mount_setattr": (442, 442),
    "move_mount": (429, 429),
    "open_by_handle_at": (304, 265),
    "open_tree": (428, 428),
    "perf_event_open": (298, 241),
    "pidfd_getfd": (438, 438),
    "pivot_root": (155, 41),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "quotactl": (179, 60),
    "reboot": (169, 142),
    "request_key": (249, 218),
    "setns": (308, 268),
    "swapoff": (168, 225),
    "swapon": (167, 224),
    "syslog": (103, 116),
    "umount2": (166, 39),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}
# Said not to exist, so that libraries fall back on calls whose arguments a filter can see.
_ABSENT = {"clone3": (435, 435), "io_uring_setup": (425, 425)}
_CLONE, _SOCKET = (56, 220), (41, 198)
_NEW_USER_NAMESPACE = 0x10000000
_X32 = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x00050000, 0x80000000

Step = tuple[int, int, int, int]  # Operation, steps to skip if true, steps to skip if false, operand.


def seccomp_filter(*, network_namespace: bool, ptrace: bool = False) -> bytes:
    """Without a network namespace of its own, the sandbox may open only Unix sockets."""
    families = [socket.AF_UNIX]
    if network_namespace:
        families += [socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK]
    refused = {name: numbers for name, numbers in _REFUSED.items() if not (ptrace and name == "ptrace")}
    steps = [_load(_ARCHITECTURE)]
    for machine, architecture in enumerate(_ARCHITECTURES):
        steps += _when(_IF_EQUAL, architecture, _rules(machine, refused, families))
    return b"".join(struct.pack("<HBBI", *step) for step in [*steps, _end(_KILL)])


def _rules(
    machine: int, refused: dict[str, tuple[int, int]], families: list[socket.AddressFamily]
) -> list[Step]:
    steps = [_load(_NUMBER), *_when(_IF_AT_LEAST, _X32, [_end(_FAIL | errno.ENOSYS)])]
    for calls, error in ((refused, errno.EPERM), (_ABSENT, errno.ENOSYS)):
        for numbers in calls.values():
            steps += _when(_IF_EQUAL, numbers[machine], [_end(_FAIL | error)])
    nesting = _when(_IF_ANY_BIT, _NEW_USER_NAMESPACE, [_end(_FAIL | errno.EPERM)])
    steps += _when(_IF_EQUAL, _CLONE[machine], [_load(_FIRST_ARGUMENT), *nesting, _end(_ALLOW)])
    allowed = [step for family in families for step in _when(_IF_EQUAL, family, [_end(_ALLOW)])]
    sockets = [_load(_FIRST_ARGUMENT), *allowed, _end(_FAIL | errno.EAFNOSUPPORT)]
    return [*steps, *_when(_IF_EQUAL, _SOCKET[machine], sockets), _end(_ALLOW)]


def _load(field: int) -> Step:
    return _LOAD, 0, 0, field


def _when(test: int, operand: int, then: list[Step]) -> list[Step]:
    return [(test, 0, len(then), operand), *then]


def _end(action: int) -> Step:
    return _RETURN, 0, 0, action
