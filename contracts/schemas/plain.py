"""Checks so plain that their cost is known to be small, and which need no process of their own.

Without references, combinations and patterns, each value of the content meets one subschema.
"""

import json
import re
from functools import lru_cache

from contracts.schemas.keywords import walk

LONGEST_SCHEMA = 4096
LONGEST_CONTENT = 4096
MOST_FRACTIONS = 50

_PLAIN_WORDS = frozenset({
    "$schema", "$comment", "title", "description", "default", "examples",
    "type", "enum", "const", "properties", "required", "additionalProperties", "items",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
})  # fmt: skip
_COMPARES_NUMBERS = re.compile(r'(?:inimum|aximum|"integer)"')
_LONG_NUMBER = re.compile(r"[0-9]{20}|[0-9][eE][-+]?[0-9]")


def surely_fits(schema: str, content: str) -> bool:
    """False if it does not fit, and also if only an isolated check can tell."""
    if len(schema) > LONGEST_SCHEMA or len(content) > LONGEST_CONTENT:
        return False
    is_plain, compares_numbers = _nature(schema)
    if not is_plain or (compares_numbers and _has_costly_numbers(content)):
        return False
    from contracts.schemas import validator  # large, and only web processes need it

    return validator.fits(schema.encode(), content)


@lru_cache(maxsize=256)
def _nature(schema: str) -> tuple[bool, bool]:
    return _is_plain(schema), bool(_COMPARES_NUMBERS.search(schema))


def _has_costly_numbers(content: str) -> bool:
    """Text that only looks like them just takes the slower way."""
    return content.count(".") > MOST_FRACTIONS or bool(_LONG_NUMBER.search(content))


def _is_plain(schema: str) -> bool:
    """Numbers are compared exactly, so many against many, or long ones, would be slow."""
    nodes = [node for _, node in walk(json.loads(schema)) if isinstance(node, dict)]
    choices = [each for node in nodes for each in [*node.get("enum", ()), node.get("const", "")]]
    return (
        all(_PLAIN_WORDS.issuperset(node) for node in nodes)
        and all(isinstance(each, str) for each in choices)
        and not _LONG_NUMBER.search(schema)
    )
