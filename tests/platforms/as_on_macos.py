"""The `uni-gate` command, in a Python that has lost what only Linux gives it. No Mac is involved."""

import os
import re
import sys
import sysconfig
from importlib import import_module
from types import SimpleNamespace

LINUX_ONLY = {
    "os": r"memfd_create|MFD_.*|sched_(?!yield|get_priority).*|pidfd_open|P_PIDFD"
    r"|[gs]etres[ug]id|(get|set|list|remove)xattr|pipe2|fdatasync|posix_f(allocate|advise)|eventfd.*"
    r"|O_(PATH|TMPFILE|DIRECT|NOATIME)|timerfd.*"
    r"|splice|copy_file_range|getrandom|unshare|setns|CLONE_.*|waitid",
    "select": r"epoll|EPOLL.*|POLLRDHUP",
    "signal": r"pidfd_send_signal|sigtimedwait|sigwaitinfo|SIG(RTMIN|RTMAX|PWR|POLL|STKFLT)",
    "socket": r"AF_(NETLINK|PACKET)|SO_(PEERCRED|PASSCRED)|SOCK_(CLOEXEC|NONBLOCK)|MSG_CMSG_CLOEXEC"
    r"|TCP_(CORK|KEEPIDLE|QUICKACK|USER_TIMEOUT)",
    "resource": r"prlimit|RUSAGE_THREAD",
    "fcntl": r"F_([GS]ETPIPE_SZ|ADD_SEALS|[GS]ETLEASE|NOTIFY)",
    "time": r"CLOCK_BOOTTIME",
}


def refuse_linux_folders(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and re.match(r"/(proc|sys)\b", str(arguments[0])):
        raise FileNotFoundError(arguments[0])
    if event == "ctypes.dlsym" and arguments[1] in ("prctl", "memfd_create", "capset", "syscall"):
        raise AttributeError(arguments[1])


def pretend():
    sysconfig.get_config_vars()  # Their file is named after the platform.
    for name, pattern in LINUX_ONLY.items():
        module = import_module(name)
        for attribute in filter(re.compile(pattern).fullmatch, dir(module)):
            delattr(module, attribute)
    sys.platform = "darwin"
    os.process_cpu_count = os.cpu_count  # As `os` defines it where there is no affinity.
    # The standard library asks this module of macOS for the system's proxies.
    sys.modules["_scproxy"] = SimpleNamespace(_get_proxies=dict, _get_proxy_settings=dict)
    sys.addaudithook(refuse_linux_folders)
    assert not hasattr(os, "sched_getaffinity")


if __name__ == "__main__":
    pretend()
    import_module("control_plane.cli.main").main()
