"""The RFC 8785 form of a JSON body, over which a client may sign in place of the raw bytes."""

import json
from decimal import Decimal

import rfc8785


def _as_double(text: str) -> float:
    """The canonical form reads every number as a double. No integer may change by that."""
    double = float(text)
    if len(text) > 15 and Decimal(repr(double)) != Decimal(text):
        raise ValueError("the canonical form would alter an integer")
    return double


def canonical_form(raw: bytes) -> bytes | None:
    """None if the body has no such form, or if that form would alter an integer."""
    try:
        return rfc8785.dumps(json.loads(raw.decode("utf-8-sig"), parse_int=_as_double))
    except (ValueError, RecursionError):
        return None
