"""Which addresses are on the public internet. Nothing here touches the network."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address

# All public IPv6 lies in this block. The mapped, compatible and NAT64 forms of IPv4 do not.
_GLOBAL_UNICAST = ip_network("2000::/3")
# These blocks are not public, yet `is_global` passes them in some or all versions of Python.
_SPECIAL = [
    ip_network(block)
    for block in (
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "168.63.129.16/32",  # Azure's platform services
        "2001::/23",  # Teredo and other protocol assignments
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
]
_ISATAP = 0x5EFE  # in an address's sixth group, it marks an IPv4 address in the last two


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address) and (
        address not in _GLOBAL_UNICAST or (int(address) >> 32) & 0xFDFF_FFFF == _ISATAP
    ):
        return False
    return (
        address.is_global
        and not address.is_multicast
        and not any(address in block for block in _SPECIAL)
    )


def as_address(host: str) -> Address | None:
    """Return the address that a host spells, even as 2130706433 or 0x7f.1, or None for a name."""
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError):
        return IPv4Address(socket.inet_aton(host))
    return IPv4Address("127.0.0.1") if f".{host}".endswith(".localhost") else None
