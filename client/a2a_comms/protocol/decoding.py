"""Reads text and JSON as editors and shells save them."""

import json
from typing import Any

from a2a_comms.errors import InvalidInput
from a2a_comms.protocol import exact_json


def decode(data: bytes, source: str) -> str:
    """The text in UTF-8, UTF-16 or UTF-32, unchanged apart from a byte-order mark."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise InvalidInput(
            f"{source}, line {line}: this is not UTF-8 or UTF-16 text. Save it as UTF-8."
        ) from None
    if "\0" in text:
        raise InvalidInput(f"{source} holds NUL bytes, so it is not text.")
    return text


def parse_json(text: str, source: str) -> Any:
    """Parse `text`. An error names the place but quotes no value, which might be a secret."""
    try:
        return exact_json.loads(text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    except json.JSONDecodeError as error:
        fault = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InvalidInput(
            f"{source}, line {error.lineno}, column {error.colno}: invalid JSON. {fault}."
        ) from None
