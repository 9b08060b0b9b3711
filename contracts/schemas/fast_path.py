"""The fast path for simple schemas, whose checks cost so little that they need no isolation.

Without references, combinations and patterns, each value of the content meets one subschema.
"""

import json
import re
from functools import lru_cache

from contracts.schemas.keywords import walk

MAX_SCHEMA_LENGTH = 4096
MAX_CONTENT_LENGTH = 4096
MAX_FRACTIONS = 50

_PLAIN_WORDS = frozenset({
    "$schema", "$comment", "title", "description", "default", "examples",
    "type", "enum", "const", "properties", "required", "additionalProperties", "items",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
})  # fmt: skip
_COMPARES_NUMBERS = re.compile(r'(?:inimum|aximum|"integer)"')
_LONG_NUMBER = re.compile(r"[0-9]{20}|[0-9][eE][-+]?[0-9]")


def surely_fits(schema: str, content: str) -> bool:
    """Return False if the content does not fit, and also if only an isolated check can tell."""
    if len(schema) > MAX_SCHEMA_LENGTH or len(content) > MAX_CONTENT_LENGTH:
        return False
    is_plain, compares_numbers = _traits(schema)
    if not is_plain or (compares_numbers and _has_costly_numbers(content)):
        return False
    from contracts.schemas import validator  # It is large, and only web processes need it.

    return validator.fits(schema.encode(), content)


@lru_cache(maxsize=256)
def _traits(schema: str) -> tuple[bool, bool]:
    return _is_plain(schema), bool(_COMPARES_NUMBERS.search(schema))


def _has_costly_numbers(content: str) -> bool:
    """Look for long or many numbers. A false match inside a string only costs the fast path."""
    return content.count(".") > MAX_FRACTIONS or bool(_LONG_NUMBER.search(content))


def _is_plain(schema: str) -> bool:
    """Return whether a schema is cheap. Numeric enums and long numbers are slow to compare."""
    nodes = [node for _, node in walk(json.loads(schema)) if isinstance(node, dict)]
    choices = [each for node in nodes for each in [*node.get("enum", ()), node.get("const", "")]]
    return (
        all(_PLAIN_WORDS.issuperset(node) for node in nodes)
        and all(isinstance(each, str) for each in choices)
        and not _LONG_NUMBER.search(schema)
    )
