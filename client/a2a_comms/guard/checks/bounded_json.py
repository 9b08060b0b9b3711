"""Parses JSON from a sandbox, with limits on its size and depth that bound the cost."""

from typing import Any

from a2a_comms.protocol import exact_json

_MAX_VALUES = 1_000_000
_MAX_DEPTH = 100


def loads(text: str) -> Any:
    """Parse JSON or raise `ValueError`. Repeated keys are refused, since parsers differ on them."""
    if sum(map(text.count, ",[{")) > _MAX_VALUES:
        raise ValueError(f"it has more than {_MAX_VALUES:,} commas and brackets")
    level = [value := exact_json.loads(text, long_integers=False)]
    for _ in range(_MAX_DEPTH):
        if not (nested := [each for each in level if isinstance(each, dict | list)]):
            return value
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    raise ValueError(f"it is nested {_MAX_DEPTH} levels deep")
