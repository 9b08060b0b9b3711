"""Checks so plain that their cost is known to be small, and which need no process of their own.

Without references, combinations and patterns, each value of the content meets one subschema.
"""

import json
import re
from functools import lru_cache

from contracts.schemas.keywords import walk

LONGEST_SCHEMA = 4096
LONGEST_CONTENT = 4096

_PLAIN_WORDS = frozenset({
    "$schema", "$comment", "title", "description", "default", "examples",
    "type", "enum", "const", "properties", "required", "additionalProperties", "items",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
})  # fmt: skip
_LONG_NUMBER = re.compile(r"[0-9]{20}|[0-9][eE][-+]?[0-9]")


def surely_fits(schema: str, content: str) -> bool:
    """False if it does not fit, and also if only an isolated check can tell."""
    if len(schema) > LONGEST_SCHEMA or len(content) > LONGEST_CONTENT or not _is_plain(schema):
        return False
    from contracts.schemas import validator  # large, and only web processes need it

    return validator.fits(schema.encode(), content)


@lru_cache(maxsize=256)
def _is_plain(schema: str) -> bool:
    """Numbers are compared exactly, so many against many, or long ones, would be slow."""
    nodes = [node for _, node in walk(json.loads(schema)) if isinstance(node, dict)]
    choices = [each for node in nodes for each in [*node.get("enum", ()), node.get("const", "")]]
    return (
        all(_PLAIN_WORDS.issuperset(node) for node in nodes)
        and all(isinstance(each, str) for each in choices)
        and not _LONG_NUMBER.search(schema)
    )
