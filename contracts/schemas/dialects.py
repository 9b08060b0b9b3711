"""The two dialects of `message_schema`."""

from typing import Any

from contracts.models import Dialect
from contracts.schemas.keywords import Path, invalid, place, walk
from core.refusals import quoted

_TYPES = ("string", "number", "boolean", "enum", "array", "object")
_ONLY_FOR = {"values": "enum", "items": "array", "properties": "object"}
_JSON_SCHEMA_TYPES = ("integer", "null")
_WORDS = frozenset({"type", "values", "items", "properties", "optional", "description", "title"})


def dialect_of(schema: dict[str, Any]) -> Dialect:
    """Decide the dialect, refusing a schema that could be read in two ways."""
    nodes = list(walk(schema))
    ours = next(filter(None, (_descriptor_word(node) for _, node in nodes)), None)
    theirs = next(filter(None, (_json_schema_word(node) for _, node in nodes)), None)
    if ours and theirs:
        raise invalid(
            f"mixes two dialects: {ours} belongs to a descriptor, and {theirs} to JSON Schema. "
            "Write it in one of them."
        )
    if "$schema" in schema:
        return Dialect.JSON_SCHEMA
    if not theirs:
        return Dialect.JSON_SCHEMA if not ours and _is_by_pydantic(schema) else Dialect.DESCRIPTOR
    for path, node in nodes:
        if isinstance(node, dict) and _may_mean_required(node):
            raise invalid(
                f'uses {theirs} from JSON Schema, but has "properties" without "required" '
                f"{place(path)}. A descriptor requires every property and JSON Schema none, so "
                'say which you mean: add "required", or add '
                '"$schema": "https://json-schema.org/draft/2020-12/schema".'
            )
    return Dialect.JSON_SCHEMA


def as_json_schema(descriptor: Any, path: Path = ()) -> dict[str, Any]:
    """Return the JSON Schema that accepts what the descriptor accepts."""
    kind = descriptor.get("type") if isinstance(descriptor, dict) else None
    if kind not in _TYPES:
        found = f", not {quoted(kind)}" if isinstance(kind, str) else ""
        raise invalid(f'needs a "type" {place(path)}: one of {", ".join(_TYPES)}{found}.')
    if not path and kind not in ("object", "array"):
        raise invalid(f'has the type "{kind}" at root, but content is an object or an array.')
    if not isinstance(descriptor.get("optional", False), bool):
        raise invalid(f'needs true or false for "optional" {place(path)}.')
    for word, its_type in _ONLY_FOR.items():
        if descriptor.get(word) and kind != its_type:
            raise invalid(f'has "{word}" {place(path)}, which only the type "{its_type}" applies.')

    if kind == "enum":
        values = descriptor.get("values")
        if not (values and isinstance(values, list) and all(isinstance(v, str) for v in values)):
            raise invalid(f'needs "values" {place(path)}: a non-empty array of strings.')
        return {"enum": values}
    if kind == "array" and descriptor.get("items") is not None:
        return {"type": kind, "items": as_json_schema(descriptor["items"], (*path, "items"))}
    if kind == "object" and (listed := descriptor.get("properties")) is not None:
        if not isinstance(listed, dict):
            raise invalid(f'needs an object for "properties" {place(path)}.')
        properties = {
            name: as_json_schema(inner, (*path, "properties", name))
            for name, inner in listed.items()
        }
        required = [name for name, inner in listed.items() if not inner.get("optional")]
        return {"type": kind, "properties": properties, "required": required}
    return {"type": kind}


def _is_by_pydantic(schema: dict[str, Any]) -> bool:
    """Return whether a schema in a descriptor's words is a model whose fields are all optional.

    pydantic gives a model and each field a title, and sorts their keywords. A descriptor may have
    titles too, and must go on requiring its properties, so both signs are needed.
    """
    if not (isinstance(listed := schema.get("properties"), dict) and listed):
        return False
    nodes = (schema, *listed.values())
    return all(isinstance(n, dict) and "title" in n and list(n) == sorted(n) for n in nodes)


def _may_mean_required(node: dict[str, Any]) -> bool:
    """Return whether an object lists properties as a descriptor does, which requires them all.

    pydantic writes no `required` for a model whose fields are all optional, but gives it a title.
    """
    listed = node.get("properties")
    if not isinstance(listed, dict) or "required" in node or "title" in node:
        return False
    return not all(isinstance(each, dict) and "default" in each for each in listed.values())


def _descriptor_word(node: Any) -> str | None:
    """Return something in the node that only a descriptor has."""
    if not isinstance(node, dict):
        return None
    for word in ("optional", "values"):
        if word in node:
            return f'"{word}"'
    return 'the type "enum"' if node.get("type") == "enum" else None


def _json_schema_word(node: Any) -> str | None:
    """Return something in the node that a descriptor lacks, other than `$schema`."""
    if not isinstance(node, dict):
        return "true or false as a schema" if isinstance(node, bool) else None
    # The word that people know best makes the clearest message.
    if "required" in node:
        return '"required"'
    for word in node:
        if word not in _WORDS and word != "$schema":
            return f'"{word[:80]}"'
    kind = node.get("type")
    if isinstance(kind, list):
        return "a list of types"
    return f'the type "{kind}"' if kind in _JSON_SCHEMA_TYPES else None
