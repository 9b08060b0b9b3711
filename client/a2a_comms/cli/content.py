"""Turns an argument, a file or stdin into content or a schema, and has the options for that."""

import re
from collections.abc import Iterable
from typing import Any

import click

from a2a_comms.cli.base import Seconds
from a2a_comms.cli.session import Session
from a2a_comms.guard import outgoing
from a2a_comms.protocol import decoding
from a2a_comms.protocol.decoding import looks_like_json
from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.files.sources import OpenFile
from a2a_comms.terminal import output
from a2a_comms.terminal.inputs import read, source_name

# A bare JSON value cannot be content. It is refused, since the user may or may not mean text.
_JSON_SCALAR = re.compile(
    r'-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false|null|"[^"\\]*"'
)
# The wall takes seconds for more text than this, in which the command would seem to hang.
_QUIETLY_READ_BYTES = 10 * 1024 * 1024

text_option = click.option(
    "--text", is_flag=True, help="Send it as text, even if it looks like JSON."
)
raw_option = click.option(
    "--raw", is_flag=True, help="To a file or a pipe, write only the text, exactly as it was sent."
)
secret_option = click.option(
    "--allow-secret", is_flag=True, help="Send it even if the guard finds a secret in it."
)
timeout_option = click.option(
    "--timeout", type=Seconds(), default=300, help="How long to wait for the answer. Default: 300."
)


def refuse_secrets(session: Session, value: object, files: Iterable[OpenFile] = ()) -> None:
    advice, settings = "If you do mean to send it, add --allow-secret.", session.client.settings
    outgoing.refuse_secrets(value, settings, advice)
    for file in files:
        if file.size > _QUIETLY_READ_BYTES and output.is_stderr_a_terminal() and not session.json:
            output.note(f"Reading {file.name} for secrets.")
        with os_error_as(InvalidInput, f"Cannot read {file.name}"):
            outgoing.refuse_secrets_in_file(file.name, file.source, settings, advice)


def schema(value: str) -> dict[str, Any]:
    """Read a schema from `value`: JSON, a path with or without `@` before it, or `-` for stdin."""
    if looks_like_json(value):
        text, source = value, "--schema"
    else:
        path = value.removeprefix("@")
        text, source = read(path), source_name(path)
    parsed = decoding.parse_json(text, source)
    if not isinstance(parsed, dict):
        raise InvalidInput(f"{source} must hold a JSON object.")
    return parsed


def from_argument(text: str, *, verbatim: bool) -> Any:
    """Return an argument as content. It is never a file name: `@alpha` may be what is meant."""
    if verbatim or not (looks_like_json(text) or _JSON_SCALAR.fullmatch(text.strip())):
        return {"text": text}
    return _json_content(text, "The content")


def from_file(path: str, *, verbatim: bool) -> Any:
    text = read(path, "To send a file as it is, use --attach FILE.")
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
