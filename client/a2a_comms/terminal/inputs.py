"""Reads a text that the user gives as a file or on stdin."""

import sys
from pathlib import Path

from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput, os_error_as

# This is far more than any server takes in one request.
MAX_BYTES = 16 * 1024 * 1024
#: The bytes that this run has read from stdin and other pipes, by path. The command that repeats a
#: write needs them, and a pipe cannot be read twice.
streams: dict[str, bytes] = {}


def source_name(path: str) -> str:
    return "stdin" if path == "-" else path


def read(path: str, advice: str = "") -> str:
    """Return the text of a file, or of stdin for `-`. `advice` is for one too large or not text."""
    source = source_name(path)
    with os_error_as(InvalidInput, f"Cannot read {source}"):
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"{source} is too large to send. {advice}".strip())
    if path == "-" or path.startswith("/dev/") or not Path(path).is_file():
        streams[path] = data
    try:
        text = decoding.decode(data, source)
    except InvalidInput as error:
        raise InvalidInput(f"{error} {advice}".strip()) from None
    if not text.strip():
        raise InvalidInput(f"{source} is empty.")
    return text
