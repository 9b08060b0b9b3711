"""Reads A2A 1.0's parts, messages and artifacts from JSON that nobody has checked.

They are ProtoJSON: a key has two spellings, null and "" mean unset, and other keys are ignored.
"""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

Object = dict[str, Any]
#: The type of each of an object's optional fields. A list holds strings.
Types = Mapping[str, type]

LABELS: Types = {"mediaType": str, "filename": str, "metadata": dict}
MESSAGE: Types = {"messageId": str, "metadata": dict, "extensions": list, "referenceTaskIds": list}
ARTIFACT: Types = {
    "artifactId": str,
    "name": str,
    "description": str,
    "metadata": dict,
    "extensions": list,
}

KINDS = ("text", "raw", "url", "data")
_TYPE_NAMES: dict[type, str] = {str: "a string", dict: "an object", list: "an array of strings"}
_STANDARD_BASE64 = str.maketrans("-_", "+/", "=\r\n ")


class Malformed(ValueError):
    """An object breaks the protocol's rules. `field` is its faulty member, if the fault has one."""

    def __init__(self, problem: str, field: str = "") -> None:
        super().__init__(f"{field or 'An object'} {problem}.")
        self.problem, self.field = problem, field


def read_part(given: Any) -> Object:
    labels = read_fields(given, LABELS)
    kinds = [kind for kind in KINDS if given.get(kind) not in (None, "")]
    # An empty text or file is a part too, and null is a value that data may have.
    kinds = kinds or [kind for kind in KINDS if given.get(kind) == ""][:1]
    kinds = kinds or ["data"] * ("data" in given)
    if len(kinds) != 1:
        raise Malformed("must have exactly one of text, data, raw and url")
    [kind] = kinds
    if kind != "data" and not isinstance(given[kind], str):
        raise Malformed("must be a string", kind)
    if kind == "raw":
        from_base64(given[kind])
    return {kind: given[kind], **labels}


def read_holder(given: Any, types: Types, read: Callable[[Any], Object] = read_part) -> Object:
    """Read an object that has parts: a message or an artifact, as `types` says."""
    fields = read_fields(given, types)
    if not isinstance(parts := given.get("parts") or [], list):
        raise Malformed("must be an array", "parts")
    return fields | {"parts": list(map(read, parts))}


def read_fields(given: Any, types: Types) -> Object:
    """Return those of the fields that are set."""
    if not isinstance(given, dict):
        raise Malformed("must be an object")
    found = {}
    for name, wanted in types.items():
        if (value := member(given, name)) is None or value == []:
            continue
        items = value if isinstance(value, list) else ()
        if not (isinstance(value, wanted) and all(isinstance(each, str) for each in items)):
            raise Malformed(f"must be {_TYPE_NAMES[wanted]}", name)
        found[name] = value
    return found


def member(given: Any, name: str) -> Any:
    """Return a member under either spelling, or None if it is unset or `given` is no object."""
    if not isinstance(given, dict):
        return None
    if (value := given.get(name)) is None:
        value = given.get(snake_case(name))
    return None if value == "" else value


@cache
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def without_parent(metadata: Object) -> Object:
    """Leave out `parentTaskId`, in either spelling."""
    return {name: each for name, each in metadata.items() if snake_case(name) != "parent_task_id"}


def from_base64(text: str) -> bytes:
    """Decode bytes as ProtoJSON writes them: in either alphabet, with or without padding."""
    bare = text.translate(_STANDARD_BASE64)
    try:
        return base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise Malformed("must be base64", "raw") from None


def mapped(convert: Callable[[Any], Object], items: Iterable[Any]) -> Iterable[Object]:
    """Convert a list at once, and anything else lazily, since it may be long."""
    return [*map(convert, items)] if isinstance(items, list) else map(convert, items)
