"""JSON that loses nothing: numbers keep their spelling, and a repeated key is an error."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

from a2a_comms.protocol.errors import InvalidInput

# Python can be set to refuse converting integers longer than this to or from text.
_SAFE_DIGITS = 640
_LANDMARK = r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*:)?|[{}]|(?P<constant>NaN|-?Infinity)'


class _Spelled:
    """A number that computes like any other, and is written back as it was read."""

    text: str

    def __repr__(self) -> str:
        return self.text


class _Float(_Spelled, float):
    pass


class _Integer(_Spelled, int):
    pass


class _NotANumber(Exception):
    """The text holds NaN or Infinity, which Python's parser accepts and JSON does not."""


class RepeatedKey(ValueError):
    """An object has the same key twice, and parsers differ in which value they keep."""

    def __init__(self, key: str) -> None:
        self.key = key


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object, or raise `RepeatedKey`. Every strict parser has this `object_pairs_hook`."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return members


def loads(text: str, *, long_integers: bool = True) -> Any:
    """Parse `text`, or raise `json.JSONDecodeError` with the line and column of the fault.

    Parsing an integer takes quadratic time, so turn `long_integers` off for a hostile text.
    """
    try:
        return json.loads(
            text,
            parse_float=_read_float,
            parse_int=_read_integer if long_integers else _read_short_integer,
            parse_constant=_refuse_constant,
            object_pairs_hook=unique_keys,
        )
    except (RepeatedKey, _NotANumber):
        raise _locate_ambiguity(text) from None
    except RecursionError:
        raise json.JSONDecodeError("Nested too deeply", text, 0) from None


def dumps(value: object, *, indent: bool = False) -> str:
    """Write `value` as JSON, with its keys in their order. It may hold `Decimal` numbers."""
    try:
        return _write(value, "\n" if indent else "")
    except RecursionError:
        raise InvalidInput("The value is nested too deeply, or contains itself.") from None


def _read_float(text: str) -> float:
    number = _Float(text)
    number.text = text
    return number


def _read_integer(text: str) -> int:
    if len(text) < _SAFE_DIGITS and text != "-0":
        return int(text)
    number = _Integer(Decimal(text))
    number.text = text
    return number


def _read_short_integer(text: str) -> int:
    if len(text) >= _SAFE_DIGITS:
        raise ValueError(f"a number has {_SAFE_DIGITS} digits or more")
    return _read_integer(text)


def _refuse_constant(text: str) -> None:
    raise _NotANumber


def _locate_ambiguity(text: str) -> json.JSONDecodeError:
    """Find the repeated key or the NaN again, since the parser's hooks are told no position."""
    open_objects: list[set[str]] = []
    for mark in re.finditer(_LANDMARK, text):
        if mark["constant"]:
            return json.JSONDecodeError(f"{mark[0]} is not a JSON number", text, mark.start())
        if mark[0] == "{":
            open_objects.append(set())
        elif mark[0] == "}":
            open_objects.pop()
        elif mark["colon"]:
            key = json.loads(mark["string"])
            if key in open_objects[-1]:
                return json.JSONDecodeError(f"Repeated key {mark['string']}", text, mark.start())
            open_objects[-1].add(key)
    return json.JSONDecodeError("Ambiguous JSON", text, 0)


def _write(value: object, margin: str) -> str:
    """Write one value. `margin` is a line break and the indentation, or empty for compact JSON."""
    inner = margin and margin + "  "
    if isinstance(value, Mapping):
        colon = ": " if margin else ":"
        brackets = "{}"
        parts = [_write_key(key) + colon + _write(item, inner) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        brackets = "[]"
        parts = [_write(item, inner) for item in value]
    else:
        return _write_scalar(value)
    if not parts:
        return brackets
    return brackets[0] + inner + f",{inner}".join(parts) + margin + brackets[1]


def _write_key(key: object) -> str:
    if not isinstance(key, str):
        raise InvalidInput(f"A JSON key must be text, not {type(key).__name__}.")
    return encode_basestring(key)


def _write_scalar(value: object) -> str:
    match value:
        case str():
            return encode_basestring(value)
        case None | bool():
            return json.dumps(value)
        case _Spelled():
            return value.text
        case int():
            return str(Decimal(value))
        case float() if math.isfinite(value):
            return float.__repr__(value)
        case Decimal() if value.is_finite():
            return str(value)
        case float() | Decimal():
            raise InvalidInput(f"JSON has no number {value}.")
    raise InvalidInput(f"JSON cannot hold a value of type {type(value).__name__}.")
