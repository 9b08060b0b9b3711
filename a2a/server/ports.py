"""Checks that a port is free, and that it is safe to listen on an address beyond loopback."""

import errno
import socket
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any

import click

from a2a import environment as env
from core.refusals import SetupError

LOOPBACK, ALL_INTERFACES = "127.0.0.1", "0.0.0.0"  # noqa: S104
# The widest private network of each IP version is 10.0.0.0/8 or fc00::/7.
_WIDEST_PREFIX = {4: 8, 6: 7}
_LOOPBACK_OF = {ALL_INTERFACES: LOOPBACK, "::": "::1"}
_LOW_PORTS = (
    "Ports below 1024 need root, or CAP_NET_BIND_SERVICE as the systemd unit gives it, or: "
    "sudo sysctl net.ipv4.ip_unprivileged_port_start=80"
)


def option(name: str, default: int, meaning: str) -> Callable[..., Any]:
    return click.option(
        name, type=click.IntRange(0, 65535), default=default, show_default=True, help=meaning
    )


def resolve(host: str) -> str:
    try:
        found = socket.getaddrinfo(host.strip("[] "), 0, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SetupError(f"Cannot listen on {host}: {_cause(error)}.") from None
    return str(min(found, key=lambda each: each[0] != socket.AF_INET)[4][0])


def local_address(address: str) -> str:
    """Return the address at which this machine reaches a server that listens on `address`."""
    return _LOOPBACK_OF.get(address, address)


def with_port(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def free_port(address: str, port: int, option: str = "--port") -> int:
    """Check that the port is free and return it. For port 0, the system chooses one."""
    family, *_, place = socket.getaddrinfo(address, port, type=socket.SOCK_STREAM)[0]
    try:
        with socket.create_server(place, family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is in use. Stop what has it, or choose another with {option}."
            ) from None
        advice = f" {_LOW_PORTS}" if error.errno == errno.EACCES else ""
        where = with_port(address, port)
        raise SetupError(f"Cannot listen on {where}: {_cause(error)}.{advice}") from None


def refuse_if_unsafe(address: str) -> None:
    """Refuse a public address while settings are unsafe. The error lists each with its fix."""
    if not ip_address(address).is_loopback and (problems := _unsafe_settings()):
        lead = f"Other machines can reach {address}, and that is not safe yet."
        raise SetupError("\n  ".join([lead, *problems]))


def _unsafe_settings() -> list[str]:
    problems = []
    if not env.origin("A2A_PUBLIC_URL").startswith("https://"):
        problems.append(
            "Passwords and messages would travel unencrypted. Use `a2a-server up --domain NAME`, "
            "or put a TLS proxy in front and set A2A_PUBLIC_URL=https://NAME."
        )
    if not env.networks("A2A_TRUSTED_PROXIES"):
        problems.append(
            "All clients would count as the proxy, so one could lock the others out. "
            "Set A2A_TRUSTED_PROXIES to the proxy's address."
        )
    if network := _too_wide("A2A_TRUSTED_PROXIES"):
        problems.append(
            f"With {network} in A2A_TRUSTED_PROXIES, a client could claim any address. "
            "List only your proxies."
        )
    if network := _too_wide("A2A_WEBHOOK_ALLOW_NETS"):
        problems.append(
            f"With {network} in A2A_WEBHOOK_ALLOW_NETS, any agent could reach your private "
            "networks. List only the receivers' own."
        )
    return problems


def _too_wide(name: str) -> env.Network | None:
    wide = (each for each in env.networks(name) if each.prefixlen < _WIDEST_PREFIX[each.version])
    return next(wide, None)


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", error)).partition(" (")[0]
