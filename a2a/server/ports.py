"""Where the platform may listen: on a port that is free, and beyond loopback only if it is safe."""

import errno
import socket
from ipaddress import ip_address

from a2a import environment as env
from core.refusals import SetupError

LOOPBACK, EVERYWHERE = "127.0.0.1", "0.0.0.0"  # noqa: S104
# For each IP version, the widest network that is anybody's own: 10.0.0.0/8 and fc00::/7.
_WIDEST_PREFIX = {4: 8, 6: 7}
_LOOPBACK_OF = {EVERYWHERE: LOOPBACK, "::": "::1"}
_LOW_PORTS = (
    "Ports below 1024 need root, or CAP_NET_BIND_SERVICE as the systemd unit gives it, or: "
    "sudo sysctl net.ipv4.ip_unprivileged_port_start=80"
)


def address_of(host: str) -> str:
    try:
        found = socket.getaddrinfo(host.strip("[] "), 0, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SetupError(f"Cannot listen on {host}: {_cause(error)}.") from None
    return str(min(found, key=lambda each: each[0] != socket.AF_INET)[4][0])


def local_end(address: str) -> str:
    """Where this machine reaches what listens on that address."""
    return _LOOPBACK_OF.get(address, address)


def with_port(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def free_port(address: str, port: int, option: str = "--port") -> int:
    """The port, chosen by the system if it is 0."""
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
    """Names every unsafe setting at once, each with its fix."""
    if not ip_address(address).is_loopback and (faults := _unsafe_settings()):
        lead = f"Other machines can reach {address}, and that is not safe yet."
        raise SetupError("\n  ".join([lead, *faults]))


def _unsafe_settings() -> list[str]:
    faults = []
    if not env.origin("A2A_PUBLIC_URL").startswith("https://"):
        faults.append(
            "Passwords and messages would travel unencrypted. Use `a2a-server up --domain NAME`, "
            "or put a TLS proxy in front and set A2A_PUBLIC_URL=https://NAME."
        )
    if not env.networks("A2A_TRUSTED_PROXIES"):
        faults.append(
            "All clients would count as the proxy, so one could lock the others out. "
            "Set A2A_TRUSTED_PROXIES to the proxy's address."
        )
    if network := _too_wide("A2A_TRUSTED_PROXIES"):
        faults.append(
            f"With {network} in A2A_TRUSTED_PROXIES, a client could claim any address. "
            "List only your proxies."
        )
    if network := _too_wide("A2A_WEBHOOK_ALLOW_NETS"):
        faults.append(
            f"With {network} in A2A_WEBHOOK_ALLOW_NETS, any agent could reach your private "
            "networks. List only the receivers' own."
        )
    return faults


def _too_wide(name: str) -> env.Network | None:
    wide = (each for each in env.networks(name) if each.prefixlen < _WIDEST_PREFIX[each.version])
    return next(wide, None)


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", error)).partition(" (")[0]
