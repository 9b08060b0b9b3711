"""Strict JSON that comes out as it went in: key order, and every number digit for digit."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import orjson
from django.conf import settings

from a2a_comms.protocol import decoding
from a2a_comms.protocol.exact_json import RepeatedKey, unique_keys
from core.refusals import Code, Refusal, quoted

MAX_EXPONENT = 400  # This is past a double's range, yet cheap to compute with exactly.

_TOKEN = re.compile(
    r'(?P<string>"(?:[^"\\]++|\\.)*+"?)(?P<colon>\s*+:)?'
    r"|(?P<open>[\[{])|(?P<close>[\]}])"
    r"|(?P<constant>NaN|-?Infinity)"
    r"|(?P<number>-?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)",
    re.DOTALL,
)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Number:
    """A number that an int would not write back the same, kept as its text."""

    text: str


@dataclass(frozen=True, slots=True)
class Verbatim:
    """JSON text that is written out as it is."""

    text: str


class BrokenSyntax(Refusal):
    """The text is not JSON at all, as opposed to JSON that we refuse."""


class _RefusedNumber(Exception):
    """The parser met a number that we refuse, but cannot tell where in the text it is."""


def loads(raw: bytes) -> Any:
    """Parse a request body, or refuse it with the cause and the place."""
    try:
        text = decoding.from_utf8(raw)
    except UnicodeDecodeError as error:
        message = f"The body is not UTF-8: byte {error.start + 1} cannot be read."
        raise Refusal(Code.INVALID_BODY, message) from None
    # The parser accepts deep nesting and lone surrogates. Both are rare, so the slow scan for
    # them runs only on a text that might have one.
    may_be_deep = text.count("[") + text.count("{") > settings.A2A_MAX_JSON_DEPTH
    try:
        if may_be_deep or _SURROGATE_ESCAPE.search(text):
            _refuse_first_fault(text)
        return _DECODER.decode(text)
    except (_RefusedNumber, RepeatedKey):
        _refuse_first_fault(text)
        raise
    except json.JSONDecodeError as error:
        raise _syntax_error(error.msg, text, error.pos) from None


def dumps(value: Any) -> bytes:
    """Return compact UTF-8 JSON, with each `Number` and `Verbatim` written as its text."""
    return orjson.dumps(value, default=_fragment, option=orjson.OPT_PASSTHROUGH_DATACLASS)


class LazyObject(Mapping[str, Any]):
    """A JSON object that is parsed on first use, so a service decides when its faults count."""

    def __init__(self, raw: bytes, *, optional: bool = False) -> None:
        self._raw = raw
        self._optional = optional

    @cached_property
    def _fields(self) -> dict[str, Any]:
        try:
            value = loads(self._raw)
        except BrokenSyntax:
            if not self._optional:
                raise
            value = None
        if value is None and self._optional:
            return {}
        if not isinstance(value, dict):
            raise Refusal(Code.VALIDATION_ERROR, "The body must be a JSON object.")
        return value

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def _fragment(value: object) -> orjson.Fragment:
    if isinstance(value, Number | Verbatim):
        return orjson.Fragment(value.text)
    raise TypeError(f"{type(value).__name__} is not JSON")


def _integer(text: str) -> int | Number:
    return int(text) if len(text) < 19 and text != "-0" else Number(text)


def _out_of_range(text: str) -> bool:
    if text.lstrip("-").isdigit():
        return False
    exponent = text.lower().partition("e")[2]
    return math.isinf(float(text)) or abs(float(exponent or 0)) > MAX_EXPONENT


def _decimal(text: str) -> Number:
    if _out_of_range(text):
        raise _RefusedNumber
    return Number(text)


def _constant(_: str) -> NoReturn:
    raise _RefusedNumber


_DECODER = json.JSONDecoder(
    object_pairs_hook=unique_keys,
    parse_int=_integer,
    parse_float=_decimal,
    parse_constant=_constant,
)


def _line_and_column(text: str, position: int) -> str:
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return f"line {line}, column {column}"


def _syntax_error(cause: str, text: str, position: int) -> BrokenSyntax:
    if not text.strip():
        return BrokenSyntax(Code.INVALID_BODY, "The body is empty. Send a JSON object.")
    cause = cause.removesuffix(" at")
    message = f"The body is not valid JSON: {cause} at {_line_and_column(text, position)}."
    return BrokenSyntax(Code.INVALID_BODY, message)


def _refuse_first_fault(text: str) -> None:
    """Scan, in one pass and without recursion, for what JSON parsers commonly let through."""
    keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        fault = None
        if token["open"]:
            keys.append(set())
            if len(keys) > settings.A2A_MAX_JSON_DEPTH:
                fault = f"nesting deeper than {settings.A2A_MAX_JSON_DEPTH} levels"
        elif token["close"]:
            del keys[-1:]
        elif token["constant"]:
            fault = f"{token[0]}, which is not a JSON number,"
        elif token["number"]:
            if _out_of_range(token[0]):
                fault = f"the number {quoted(token[0], 30)}, which is out of range,"
        else:
            try:
                string = json.loads(token["string"])
            except json.JSONDecodeError as error:
                raise _syntax_error(error.msg, text, token.start() + error.pos) from None
            if _SURROGATE.search(string):
                fault = "a string with a lone surrogate"
            elif token["colon"] and keys:
                if string in keys[-1]:
                    fault = f"the repeated key {quoted(string)}"
                keys[-1].add(string)
        if fault:
            place = _line_and_column(text, token.start())
            raise Refusal(Code.INVALID_BODY, f"The body has {fault} at {place}.")
