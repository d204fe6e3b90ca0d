"""Each ban of the system call filter, told apart from the kernel's own refusals."""

import errno

import pytest

pytestmark = [pytest.mark.parametrize("kind", ["bwrap"]), pytest.mark.needs("cc")]
REFUSED = (
    *("acct", "add_key", "bpf", "chroot", "delete_module", "finit_module", "fsconfig", "fsmount", "fsopen"),
    *("fspick", "init_module", "kexec_file_load", "kexec_load", "keyctl", "mount", "mount_setattr"),
    *("move_mount", "open_by_handle_at", "open_tree", "perf_event_open", "pidfd_getfd", "pivot_root"),
    *("process_vm_readv", "process_vm_writev", "ptrace", "quotactl", "reboot", "request_key", "setns"),
    *("swapoff", "swapon", "syslog", "umount2", "unshare", "userfaultfd"),
)
# A second filter hands each marked call to a tracer that is not there, which gives ENOSYS. A ban takes
# precedence over that. So no marked call reaches the kernel, and any other error is the ban's.
PROGRAM = """
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#define MARK 0x5eccL
#define TRY(name, first, mark) errno = 0; syscall(SYS_##name, (long)first, 0L, 0L, 0L, 0L, mark); \\
    printf("%d\\n", errno);
int main(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps})) return 1;
    CALLS
    fflush(stdout);
    _exit(0);
}
"""


def test_the_filter_itself_refuses_each_banned_call(bench):
    expected = {f"TRY({name}, 0, MARK)": errno.EPERM for name in REFUSED} | {
        "TRY(getpid, 0, MARK)": errno.ENOSYS,
        "TRY(clone, CLONE_NEWUSER, MARK)": errno.EPERM,
        "TRY(socket, AF_PACKET, MARK)": errno.EAFNOSUPPORT,
        "TRY(socket, AF_VSOCK, MARK)": errno.EAFNOSUPPORT,
        # The kernel would call these arguments invalid.
        "TRY(clone3, 0, 0L)": errno.ENOSYS,
        "TRY(io_uring_setup, 0, 0L)": errno.ENOSYS,
    }
    bench.create({"main.c": PROGRAM.replace("CALLS", "\n".join(expected))}).open()
    errors = map(int, bench.says("cc main.c && ./a.out").split())
    assert dict(zip(expected, errors, strict=True)) == expected
