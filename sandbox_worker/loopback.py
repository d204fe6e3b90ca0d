"""More addresses for a sandbox's own loopback. They lead nowhere, as there is no other interface.

With only 127.0.0.1 and ::1, glibc takes a machine to have no IP, and AI_ADDRCONFIG finds no `localhost`.
"""

import _socket  # Much quicker to import than `socket`.
import fcntl
import os
import struct
from contextlib import suppress

_SET_ADDRESS = 0x8916  # SIOCSIFADDR
_LOOPBACK_INDEX = 1


def open_sockets() -> "list[int]":
    """One for IPv4, and one for IPv6 if the kernel has that."""
    sockets = [_socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM).detach()]
    with suppress(OSError):
        sockets.append(_socket.socket(_socket.AF_INET6, _socket.SOCK_DGRAM).detach())
    return sockets


def add_addresses(sockets: "list[int]") -> None:
    """To the network namespace in which `open_sockets` ran, by whoever may configure it. Closes them."""
    try:
        address = _socket.inet_pton(_socket.AF_INET, "127.0.0.2")
        fcntl.ioctl(sockets[0], _SET_ADDRESS, struct.pack("16sHH4s16x", b"lo:1", _socket.AF_INET, 0, address))
        for each in sockets[1:]:
            with suppress(OSError):  # IPv6 may be turned off.
                address = _socket.inet_pton(_socket.AF_INET6, "fd00::1")
                fcntl.ioctl(each, _SET_ADDRESS, struct.pack("16sIi", address, 128, _LOOPBACK_INDEX))
    finally:
        for each in sockets:
            os.close(each)
