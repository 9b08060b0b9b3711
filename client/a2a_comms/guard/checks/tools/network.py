"""Decides which hosts a session may reach. It makes no DNS lookups."""

from collections.abc import Callable, Iterator
from ipaddress import ip_address
from urllib.parse import urlsplit

from a2a_comms.guard.checks.tools.calls import Call, SessionState, Verdict, deny
from a2a_comms.guard.policy import hosts
from a2a_comms.guard.policy.model import Profile
from a2a_comms.protocol import public_addresses

AddressCheck = Callable[[public_addresses.Address], bool]

_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}


def host_of(url: str) -> str | None:
    # Programs disagree about where the host is in a URL with a backslash or a user in it.
    try:
        parts = urlsplit(url.strip())
        is_plain = not any(each in parts.netloc for each in "\\@")
        return hosts.normalize(parts.hostname) if is_plain and parts.hostname else None
    except ValueError:
        return None


def is_listed(host: str, profile: Profile, session: SessionState) -> bool:
    network = profile.network
    return hosts.is_listed(host, network.allow + (network.dev_only if session.dev else ()))


def verdicts(
    call: Call, profile: Profile, session: SessionState, is_public: AddressCheck
) -> Iterator[Verdict]:
    if not (host := host_of(call.url)):
        yield deny("net.unlisted", "The address has no plain host name.")
        return
    literal = public_addresses.as_address(host)
    if not all(map(is_public, [literal] if literal else map(ip_address, call.addresses))):
        yield deny("net.private", f"{host} is not at a public address.")
    if not _has_web_port(call.url):
        yield deny("net.port", "Only HTTPS on port 443 and HTTP on port 80 lead out.")
    if hosts.is_listed(host, profile.network.deny):
        yield deny("net.denied", f"{host} is in network.deny.")
    if profile.is_sandboxed and not is_listed(host, profile, session):
        only = " It counts only with --dev." * hosts.is_listed(host, profile.network.dev_only)
        yield deny("net.unlisted", f"{host} is not in network.allow.{only}")


def _has_web_port(url: str) -> bool:
    parts = urlsplit(url.strip())
    try:
        return parts.scheme in _PORTS and parts.port in (None, _PORTS[parts.scheme])
    except ValueError:
        return False
