"""Where a webhook may go. Nothing here touches the network."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx
from django.conf import settings

Address = IPv4Address | IPv6Address

# All public IPv6 lies in this block. The mapped, compatible and NAT64 forms of IPv4 do not.
_GLOBAL_UNICAST = ip_network("2000::/3")
# What `is_global` lets through, in some versions of Python or in all.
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
_LOCAL_NAMES = (".localhost", ".local", ".internal")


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


def objection(address: Address, scheme: str) -> str | None:
    """Why a delivery may not connect to this address, or None."""
    if any(address in network for network in settings.A2A_WEBHOOK_ALLOW_NETS):
        return None
    if not is_public(address):
        return "is not a public address, and A2A_WEBHOOK_ALLOW_NETS does not list it"
    return None if scheme == "https" else "is a public address, which needs https"


def url_objection(text: str) -> str | None:
    """Why this URL cannot be registered, or None. A name is judged later, as the socket opens."""
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode("ascii").rstrip(".")
        host.encode("idna")
    except (httpx.InvalidURL, UnicodeError):
        return "must be a URL such as https://agent.example/hook"
    if url.scheme not in ("https", "http") or not host or "%" in host or " " in text:
        return "must be a URL such as https://agent.example/hook"
    if url.port is not None and not 0 < url.port < 65536:
        return "must have a port from 1 to 65535"
    if url.userinfo:
        return "cannot hold a user name or password; a delivery's signature proves its sender"

    if address := _as_address(host):
        fault = objection(address, url.scheme)
        return fault and f"names {address}, which {fault}"
    if settings.A2A_WEBHOOK_ALLOW_NETS and host != "metadata.google.internal":
        return None
    if f".{host}".endswith(_LOCAL_NAMES):
        return "names a local host; it must be reachable at a public address"
    return None if url.scheme == "https" else "must start with https://"


def _as_address(host: str) -> Address | None:
    """A host that is an address, also in spellings such as 2130706433 and 0x7f.1."""
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError):
        return IPv4Address(socket.inet_aton(host))
    return IPv4Address("127.0.0.1") if f".{host}".endswith(".localhost") else None
