"""More addresses for a sandbox's own loopback. They lead nowhere, as there is no other interface.

With only 127.0.0.1 and ::1, glibc takes a machine to have no IP, and AI_ADDRCONFIG finds no `localhost`.
"""

import _socket  # Much quicker to import than `socket`.
import fcntl
import struct
from contextlib import closing, suppress

_SET_ADDRESS = 0x8916  # SIOCSIFADDR
_LOOPBACK_INDEX = 1


def add_addresses() -> None:
    address = _socket.inet_pton(_socket.AF_INET, "127.0.0.2")
    _request(_socket.AF_INET, struct.pack("16sHH4s16x", b"lo:1", _socket.AF_INET, 0, address))
    with suppress(OSError):  # The kernel may have no IPv6.
        address = _socket.inet_pton(_socket.AF_INET6, "fd00::1")
        _request(_socket.AF_INET6, struct.pack("16sIi", address, 128, _LOOPBACK_INDEX))


def _request(family: int, request: bytes) -> None:
    with closing(_socket.socket(family, _socket.SOCK_DGRAM)) as handle:
        fcntl.ioctl(handle.fileno(), _SET_ADDRESS, request)
