"""Validates an A2A message's parts, on their way into and out of a contract's message."""

import base64
from typing import Any

from a2a.bridge.errors import Fault, Kind
from a2a.bridge.params import Params
from a2a_comms.protocol.parts import Part as Part
from a2a_comms.protocol.parts import from_content, to_content
from core import exact_json

_FILES = ("raw", "url")
_KINDS = ("text", "data", *_FILES)


def content_of(message: Params) -> Any:
    return to_content([_part(each, takes_files=False) for each in message.each("parts")])


def of(content: str) -> list[Part]:
    return from_content(exact_json.loads(content.encode()), _valid_parts)


def _valid_parts(given: list[Any]) -> list[Part] | None:
    """Return None unless all are valid, since one bad part makes a client refuse the whole task."""
    try:
        parts = [_part(each, takes_files=True) for each in Params({"parts": given}).each("parts")]
    except Fault:
        return None
    return parts if list(map(_keys_set, parts)) == list(map(_keys_set, given)) else None


def _keys_set(part: Any) -> int:
    return sum(each not in (None, "") for each in part.values()) if isinstance(part, dict) else 0


def _part(given: Params, *, takes_files: bool) -> Part:
    kinds = [kind for kind in _KINDS if given.get(kind) is not None]
    if not kinds and given.fields.get("text") == "":
        kinds = ["text"]  # the last piece of a streamed answer is often empty text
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
