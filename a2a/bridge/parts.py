"""Between an A2A message's parts and the content of a contract's message."""

import base64
from typing import Any

from a2a.bridge.errors import Fault, Kind
from a2a.bridge.params import Params
from core import exact_json

Part = dict[str, Any]

_FILES = ("raw", "url")
_KINDS = ("text", "data", *_FILES)


def content_of(message: Params) -> Any:
    parts = [_part(each, takes_files=False) for each in message.each("parts")]
    match parts:
        case [{"text": text}]:
            return {"text": text}
        case [{"data": dict() | list() as data}]:
            return data
    return {"parts": parts}


def of(content: str) -> list[Part]:
    """Content that only looks like parts is data, since a client would refuse the whole task."""
    value = exact_json.loads(content.encode())
    match value:
        case {"text": str(text)} if len(value) == 1:
            return [{"text": text}]
        case {"parts": list(given)} if len(value) == 1:
            try:
                parts = [_part(each, takes_files=True) for each in Params(value).each("parts")]
            except Fault:
                parts = []
            if list(map(_keys_set, parts)) == list(map(_keys_set, given)):
                return parts or [{"data": value}]
    return [{"data": value}]


def _keys_set(part: Any) -> int:
    return sum(each not in (None, "") for each in part.values()) if isinstance(part, dict) else 0


def _part(given: Params, *, takes_files: bool) -> Part:
    kinds = [kind for kind in _KINDS if given.get(kind) is not None]
    if not kinds and given.fields.get("text") == "":
        kinds = ["text"]  # as the last piece of a streamed answer often is
    if len(kinds) != 1:
        message = f"{given.path} must have exactly one of text, data, raw and url."
        raise Fault(Kind.PARAMS, message, field=given.path)
    (kind,) = kinds
    if kind in _FILES and not takes_files:
        problem = "is a file, which this platform does not carry. Send text or data"
        raise given.fault(kind, problem, Kind.CONTENT_TYPE)
    part = {
        kind: given.get(kind) if kind == "data" else given.text(kind) or "",
        "mediaType": given.text("mediaType"),
        "filename": given.text("filename"),
        "metadata": None if given.get("metadata") is None else given.inner("metadata").fields,
    }
    if kind == "raw":
        try:
            base64.b64decode(given.required_text("raw"), validate=True)
        except ValueError:
            raise given.fault("raw", "must be base64") from None
    return {name: value for name, value in part.items() if value is not None}
