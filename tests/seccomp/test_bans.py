"""Each ban of the seccomp filter, as this kernel enforces it and as it reads for either machine.

Many banned calls fail with EPERM anyway. So each probe runs above a backstop: an older filter that answers
every marked call with an error of its own. Of two errors the newer filter's wins, so the backstop's shows
that ours let the call through. Either way the kernel never carries the call out.
"""

import errno
import json
import platform
import socket
import struct
import subprocess
import sys
from functools import cache

import pytest

from control_plane.sandboxes.seccomp import seccomp_filter

# The numbers are those of the kernel's headers: asm/unistd_64.h, then asm-generic/unistd.h.
MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
REFUSED = {
    "ptrace": (101, 117), "syslog": (103, 116), "pivot_root": (155, 41), "chroot": (161, 51),
    "acct": (163, 89), "mount": (165, 40), "umount2": (166, 39), "swapon": (167, 224),
    "swapoff": (168, 225), "reboot": (169, 142), "init_module": (175, 105), "delete_module": (176, 106),
    "quotactl": (179, 60), "kexec_load": (246, 104), "add_key": (248, 217), "request_key": (249, 218),
    "keyctl": (250, 219), "unshare": (272, 97), "perf_event_open": (298, 241),
    "open_by_handle_at": (304, 265), "setns": (308, 268), "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271), "finit_module": (313, 273), "kexec_file_load": (320, 294),
    "bpf": (321, 280), "userfaultfd": (323, 282), "open_tree": (428, 428), "move_mount": (429, 429),
    "fsopen": (430, 430), "fsconfig": (431, 431), "fsmount": (432, 432), "fspick": (433, 433),
    "pidfd_getfd": (438, 438), "mount_setattr": (442, 442),
}  # fmt: skip
ABSENT = {"io_uring_setup": (425, 425), "clone3": (435, 435)}
ALLOWED = {
    "read": (0, 63),
    "getpid": (39, 172),
    "socketpair": (53, 199),
    "execve": (59, 221),
    "wait4": (61, 260),
    "openat": (257, 56),
}
CLONE, SOCKET = (56, 220), (41, 198)
NEW_USER_NAMESPACE, X32, SIGCHLD, THREAD = 0x10000000, 0x40000000, 17, 0x3D0F00
NETWORK_FAMILIES = (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)

LET_THROUGH, KILLED = errno.ENOTRECOVERABLE, "killed"
MARK = 0x5ECC0
LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
ALLOW, FAIL, KILL, SIXTH_ARGUMENT = 0x7FFF0000, 0x50000, 0x80000000, 56
STEP = struct.Struct("<HBBI")
BACKSTOP = (
    STEP.pack(LOAD, 0, 0, SIXTH_ARGUMENT)
    + STEP.pack(IF_EQUAL, 0, 1, MARK)
    + STEP.pack(RETURN, 0, 0, FAIL | LET_THROUGH)
    + STEP.pack(RETURN, 0, 0, ALLOW)
)
PROBE = """
import ctypes, json, struct, sys
filters, calls = json.load(sys.stdin)
libc, words = ctypes.CDLL(None, use_errno=True), lambda *values: map(ctypes.c_ulong, values)
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2
assert libc.prctl(*words(NO_NEW_PRIVILEGES, 1, 0, 0, 0)) == 0
for steps in map(bytes.fromhex, filters):
    held = ctypes.create_string_buffer(steps)
    program = struct.pack("HP", len(steps) // 8, ctypes.addressof(held))
    assert libc.prctl(*words(SET_SECCOMP, FILTER), program, *words(0, 0)) == 0
print([libc.syscall(*words(*call)) == -1 and ctypes.get_errno() for call in calls])
"""


def cases():
    """By name: the call's numbers, its first argument, and the answer without and with a network."""
    for calls, answer in ((REFUSED, errno.EPERM), (ABSENT, errno.ENOSYS), (ALLOWED, LET_THROUGH)):
        for name, numbers in calls.items():
            yield name, (numbers, 0, answer, answer)
    for name, flags in (("fork", SIGCHLD), ("thread", THREAD)):
        yield f"clone as {name}", (CLONE, flags, LET_THROUGH, LET_THROUGH)
        yield f"{name} with a user namespace", (CLONE, flags | NEW_USER_NAMESPACE, errno.EPERM, errno.EPERM)
    for family in range(48):
        alone = LET_THROUGH if family == socket.AF_UNIX else errno.EAFNOSUPPORT
        yield (
            f"socket family {family}",
            (SOCKET, family, alone, LET_THROUGH if family in NETWORK_FAMILIES else alone),
        )
    for name, numbers in (("read", ALLOWED["read"]), ("unshare", REFUSED["unshare"])):
        yield f"{name} of x32", ([X32 | number for number in numbers], 0, errno.ENOSYS, errno.ENOSYS)


CASES = dict(cases())


@cache
def kernel_answers(*filters):
    machine = list(MACHINES).index(platform.machine())
    calls = [(numbers[machine], first, 0, 0, 0, 0, MARK) for numbers, first, *_ in CASES.values()]
    job = json.dumps([[steps.hex() for steps in (BACKSTOP, *filters)], calls])
    done = subprocess.run([sys.executable, "-c", PROBE], input=job, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(CASES, json.loads(done.stdout), strict=True))


def written_answer(steps, architecture, number, first):
    """Follows the filter step by step, which needs no machine of that kind."""
    call, value, at = struct.pack("<IIQQ", number, architecture, 0, first), 0, 0
    while True:
        operation, if_true, if_false, operand = STEP.unpack_from(steps, at * STEP.size)
        at += 1
        if operation == RETURN:
            return {ALLOW: LET_THROUGH, KILL: KILLED}.get(operand, operand ^ FAIL)
        if operation == LOAD:
            (value,) = struct.unpack_from("<I", call, operand)
        else:
            holds = {IF_EQUAL: value == operand, IF_AT_LEAST: value >= operand, IF_ANY_BIT: value & operand}
            at += if_true if holds[operation] else if_false


def test_without_our_filter_every_probe_reaches_the_backstop():
    assert set(kernel_answers().values()) == {LET_THROUGH}


@pytest.mark.parametrize("name", CASES)
def test_the_filter_itself_answers_the_call(name):
    numbers, first, *answers = CASES[name]
    for has_network, expected in zip((False, True), answers, strict=True):
        steps = seccomp_filter(network_namespace=has_network)
        assert kernel_answers(steps)[name] == expected
        for architecture, number in zip(MACHINES.values(), numbers, strict=True):
            assert written_answer(steps, architecture, number, first) == expected


@pytest.mark.parametrize("architecture", [0x40000003, 0x40000028], ids=["i386", "arm"])
def test_a_32_bit_call_whose_numbers_differ_kills_the_process(architecture):
    assert written_answer(seccomp_filter(network_namespace=True), architecture, 20, 0) == KILLED
