"""Finds links in outgoing text. A link that the peer fetches can carry data out in its address."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from a2a_comms.guard.checks.text import strings
from a2a_comms.guard.checks.text.patterns import Pattern
from a2a_comms.guard.policy.hosts import is_listed

_LINK = Pattern(r"""(?i)\b(?:https?|ftp|wss?)://[^\s<>"'`]+""")


def links_in(value: object) -> list[str]:
    found = _LINK.all_in(strings.all_text(value))
    return list(dict.fromkeys(link.decode(errors="ignore").rstrip(".,;:!?)]}") for link in found))


def unexpected_links(links: Iterable[str], hosts: Iterable[str], peer_sent: object) -> list[str]:
    """Return the links that lead to none of `hosts` and that the peer did not send itself."""
    theirs, listed = set(links_in(peer_sent)), [host.lower().rstrip(".") for host in hosts]
    return [link for link in links if link not in theirs and not _leads_to(link, listed)]


def _leads_to(link: str, hosts: list[str]) -> bool:
    try:
        # A browser takes a backslash for a slash.
        name = (urlsplit(link.replace("\\", "/")).hostname or "").rstrip(".")
    except ValueError:
        return False
    return is_listed(name, hosts)
