"""Turns bytes into text. No other module detects an encoding or decodes a byte-order mark."""

import json
from typing import Any

from a2a_comms.protocol import exact_json
from a2a_comms.protocol.errors import InvalidInput

_MARK = "\ufeff"


def to_text(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and drop a byte-order mark."""
    return data.decode(json.detect_encoding(data), errors)


def stream_encoding(start: bytes) -> str:
    """Return the encoding that `to_text` would use, given a stream's first four bytes."""
    return json.detect_encoding(start)


def from_utf8(data: bytes, errors: str = "strict") -> str:
    """Decode what a protocol requires to be UTF-8, such as a request body. A mark may lead."""
    return data.decode("utf-8", errors).removeprefix(_MARK)


def decode(data: bytes, source: str) -> str:
    """Return a user's file as text, or raise `InvalidInput` with the `source` and the line."""
    try:
        text = to_text(data)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise InvalidInput(
            f"{source}, line {line}: this is not UTF-8 or UTF-16 text. Save it as UTF-8."
        ) from None
    if "\0" in text:
        raise InvalidInput(f"{source} holds NUL bytes, so it is not text.")
    return text


def without_marks(text: str) -> str:
    """Drop the leading marks that an argument, or a line of joined files, can still have."""
    return text.lstrip(_MARK)


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def looks_like_json(text: str) -> bool:
    return without_marks(text.lstrip()).startswith(("{", "["))


def parse_json(text: str, source: str) -> Any:
    """Parse `text`. An error names the place but quotes no value, which might be a secret."""
    try:
        return exact_json.loads(with_line_feeds(without_marks(text)))
    except json.JSONDecodeError as error:
        fault = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InvalidInput(
            f"{source}, line {error.lineno}, column {error.colno}: invalid JSON. {fault}."
        ) from None
