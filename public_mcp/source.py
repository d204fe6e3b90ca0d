"""Who is asking: the peer, or the client that a trusted proxy names."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

Network = IPv4Network | IPv6Network
LOOPBACK = (IPv4Network("127.0.0.0/8"), IPv6Network("::1"))


class Sources:
    def __init__(self, trusted_proxies: Sequence[Network]) -> None:
        self._trusted_proxies = trusted_proxies
        self._about_peer = lru_cache(maxsize=1024)(self._look_at_peer)

    def identify(self, peer: str, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
        """An IPv4 address, or the /64 of an IPv6 one."""
        source, is_proxy = self._about_peer(peer)
        if is_proxy:
            # A proxy that adds its header instead of replacing the client's puts its own last.
            named = [value for name, value in headers if name == b"cf-connecting-ip"]
            with suppress(ValueError):
                return _parse(named[-1].decode()).packed[:8] if named else source
        return source

    def _look_at_peer(self, peer: str) -> tuple[bytes, bool]:
        address = _parse(peer)
        return address.packed[:8], any(address in network for network in self._trusted_proxies)


def _parse(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address
