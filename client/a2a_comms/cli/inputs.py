"""Reads content and schemas from arguments, files and stdin."""

import re
import sys
from pathlib import Path
from typing import Any

from a2a_comms.errors import InvalidInput
from a2a_comms.protocol import decoding

# Far more than any server takes in one request.
_MOST_BYTES = 16 * 1024 * 1024
# Valid JSON that is no content. Whether text was meant is not for us to guess.
_JSON_SCALAR = re.compile(
    r'-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false|null|"[^"\\]*"'
)

#: What this run has read from stdin and other pipes, which cannot be read again, by path.
streams: dict[str, bytes] = {}


def source_name(path: str) -> str:
    return "stdin" if path == "-" else path


def read(path: str) -> str:
    """The text of a file, or of stdin for `-`."""
    source = source_name(path)
    try:
        if path == "-":
            data = sys.stdin.buffer.read(_MOST_BYTES + 1) if sys.stdin else b""
        else:
            with Path(path).open("rb") as file:
                data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {source}: {error.strerror}.") from None
    if len(data) > _MOST_BYTES:
        raise InvalidInput(f"{source} is too large to send.")
    if path == "-" or path.startswith("/dev/") or not Path(path).is_file():
        streams[path] = data
    text = decoding.decode(data, source)
    if not text.strip():
        raise InvalidInput(f"{source} is empty.")
    return text


def looks_like_json(text: str) -> bool:
    return text.lstrip().lstrip("\ufeff").startswith(("{", "["))


def schema(value: str) -> dict[str, Any]:
    """`value` is JSON, a path with or without `@` before it, or `-`."""
    if looks_like_json(value):
        text, source = value, "--schema"
    else:
        path = value.removeprefix("@")
        text, source = read(path), source_name(path)
    parsed = decoding.parse_json(text, source)
    if not isinstance(parsed, dict):
        raise InvalidInput(f"{source} must hold a JSON object.")
    return parsed


def inline_content(text: str, *, verbatim: bool) -> Any:
    """An argument is never taken for a file name: `@alpha` or a path may be just what is meant."""
    if verbatim or not (looks_like_json(text) or _JSON_SCALAR.fullmatch(text.strip())):
        return {"text": text}
    return _json_content(text, "The content")


def file_content(path: str, *, verbatim: bool) -> Any:
    text = read(path)
    if verbatim or not (looks_like_json(text) or path.lower().endswith(".json")):
        return {"text": text}
    return _json_content(text, source_name(path))


def _json_content(text: str, source: str) -> Any:
    advice = "To send it as plain text, add --text."
    try:
        parsed = decoding.parse_json(text, source)
    except InvalidInput as error:
        raise InvalidInput(f"{error} {advice}") from None
    if not isinstance(parsed, dict | list):
        raise InvalidInput(f"{source} must hold a JSON object or array. {advice}")
    return parsed
