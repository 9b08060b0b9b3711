"""Normalises host names, and matches them against the policy's lists."""

import re
from collections.abc import Iterable
from typing import Any

from a2a_comms.guard.policy import readers


def normalize(host: str) -> str | None:
    """Return the host in lower case and IDNA, without a final dot, or None if it is not valid."""
    if ":" in host:
        return host.lower() if re.fullmatch(r"[0-9a-fA-F:.]{2,45}", host) else None
    try:
        name = host if host.isascii() else host[:1000].encode("idna").decode()
    except UnicodeError:
        return None
    name = name.lower().removesuffix(".")
    is_name = len(name) <= 253 and re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", name)
    return name if is_name else None


def is_listed(host: str, patterns: Iterable[str]) -> bool:
    return any(host.endswith(each[1:]) if each[0] == "*" else host == each for each in patterns)


def pattern(value: Any, where: readers.Location) -> str:
    given = readers.text(value, where)
    star = "*." if given.startswith("*.") else ""
    if not (name := normalize(given.removeprefix(star))):
        raise where.fault(
            'takes hosts such as "docs.example" or "*.docs.example", with no scheme, port or path.'
        )
    return star + name
