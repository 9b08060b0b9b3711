"""Where a JSON Schema keeps its subschemas, in every draft, and what each one applies to."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any

from core.refusals import Code, Refusal


class Target(Enum):
    SAME = auto()  # The subschema applies to the value itself.
    INNER = auto()  # It applies to the value's members or elements.
    NOTHING = auto()  # It is only kept here to be referred to.


_ONE = {
    **dict.fromkeys(["not", "if", "then", "else"], Target.SAME),
    **dict.fromkeys(
        ["additionalProperties", "unevaluatedProperties", "propertyNames"], Target.INNER
    ),
    **dict.fromkeys(["items", "additionalItems", "unevaluatedItems", "contains"], Target.INNER),
    "contentSchema": Target.INNER,
}
_ARRAYS = {
    **dict.fromkeys(["allOf", "anyOf", "oneOf"], Target.SAME),
    **dict.fromkeys(["prefixItems", "items"], Target.INNER),
}
_MAPS = {
    **dict.fromkeys(["dependentSchemas", "dependencies"], Target.SAME),
    **dict.fromkeys(["properties", "patternProperties"], Target.INNER),
    **dict.fromkeys(["$defs", "definitions"], Target.NOTHING),
}

Path = tuple[str | int, ...]


def subschemas(schema: dict[str, Any]) -> Iterator[tuple[Path, Target, Any]]:
    """Yield each subschema one level down, after its path and what it applies to."""
    for word, value in schema.items():
        if isinstance(value, list) and word in _ARRAYS:
            yield from (((word, index), _ARRAYS[word], each) for index, each in enumerate(value))
        elif isinstance(value, dict) and word in _MAPS:
            yield from (((word, name), _MAPS[word], each) for name, each in value.items())
        elif word in _ONE:
            yield (word,), _ONE[word], value


def walk(schema: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield the schema and everything in it that stands where a schema belongs, with paths."""
    yield path, schema
    if isinstance(schema, dict):
        for step, _, subschema in subschemas(schema):
            yield from walk(subschema, path + step)


def place(path: Sequence[str | int]) -> str:
    return f'at "{".".join(map(str, path))[:200]}"' if path else "at root"


def invalid(problem: str) -> Refusal:
    return Refusal(Code.INVALID_SCHEMA, f"message_schema {problem}")
