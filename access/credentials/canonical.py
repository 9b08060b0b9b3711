"""The RFC 8785 form of a JSON body, over which a client may sign in place of the raw bytes."""

import json
from decimal import Decimal

import rfc8785

from a2a_comms.protocol import decoding


def _as_double(text: str) -> float:
    """Read an integer as a double, as RFC 8785 does, unless that would change its value."""
    double = float(text)
    if len(text) > 15 and Decimal(repr(double)) != Decimal(text):
        raise ValueError("the canonical form would alter an integer")
    return double


def canonical_form(raw: bytes) -> bytes | None:
    """Return the body's canonical form, or None if it has none or it would alter an integer."""
    try:
        return rfc8785.dumps(json.loads(decoding.from_utf8(raw), parse_int=_as_double))
    except (ValueError, RecursionError):
        return None
