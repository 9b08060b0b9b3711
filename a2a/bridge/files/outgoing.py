"""A stored message as A2A's parts, and writing those without having their files in memory.

While an answer is built, a placeholder stands for each file and each long text. `write` replaces it
with the bytes, a piece at a time.
"""

import base64
import codecs
import json
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from uuid import UUID

from django.conf import settings

from a2a.bridge.bindings import as_one_line
from a2a.bridge.files import links
from a2a_comms.protocol import long_text
from a2a_comms.protocol.a2a import codec
from a2a_comms.protocol.a2a.codec import Turn
from a2a_comms.protocol.a2a.objects import Object
from contracts.files import downloads
from contracts.models import Message
from contracts.tasks.snapshots import TaskSnapshot
from core import chunks, exact_json
from core.actors import Actor
from core.chunks import Body

# No peer can write a placeholder, since this never leaves the process.
_MARK = secrets.token_hex(16)
_PLACEHOLDER = re.compile(rf"{_MARK} (raw|text) ([0-9a-f-]{{36}}) ([0-9a-f]{{64}})".encode())
_NOT_TEXT = b"\xff"


def may_have_files(snapshot: TaskSnapshot) -> bool:
    """Return whether an answer that shows this snapshot must be made by `write`."""
    return snapshot.earlier is not None or any(each.files for each in snapshot.messages)


def turn_of(reader: Actor, message: Message) -> Turn:
    content = exact_json.loads(message.content.encode())
    stored: list[Object] = json.loads(message.files) if message.files else []
    files = stored
    if stored:
        read = partial(_text_placeholder, reader, message)
        content, files = long_text.restore(content, stored, read)
    extras = message.extras and exact_json.loads(message.extras.encode())
    # A long text is only a placeholder here, and a piece of that would show the mark.
    may_cut = len(files) == len(stored)
    read_part = partial(_file_part, reader, message)
    return codec.decode(content, files, extras, read_part, may_cut=may_cut)


def write(reader: Actor, build: Callable[[], Body]) -> Iterator[bytes]:
    """Build an answer and fill in its files. Call this in a thread.

    The first piece is made at once, so that a store that is down is a refusal like any other.
    """
    body = build()
    filled = (_filled(reader, each) for each in ([body] if isinstance(body, bytes) else body))
    pieces = chunks.in_pieces(chain.from_iterable(filled))
    return chain([next(pieces)], pieces)


def _file_part(reader: Actor, message: Message, file: codec.File, as_text: bool) -> Object:
    may_be_text = as_text and file["size"] <= long_text.MAX_BYTES
    if may_be_text and (text := _text_placeholder(reader, message, file["sha256"])) != _NOT_TEXT:
        return {"text": text.decode()}
    if file["size"] > settings.A2A_INLINE_FILE_BYTES:
        return {"url": links.url(reader, message, file["sha256"])}
    return {"raw": f"{_MARK} raw {message.contract_id} {file['sha256']}"}


def _text_placeholder(reader: Actor, message: Message, sha256: str) -> bytes:
    """Return what stands in for a file's bytes. It is UTF-8 only if they are."""
    pieces = downloads.pieces(downloads.find(reader, message.contract_id, sha256))
    try:
        for _ in codecs.iterdecode(pieces, "utf-8"):
            pass
    except UnicodeDecodeError:
        return _NOT_TEXT
    return f"{_MARK} text {message.contract_id} {sha256}".encode()


def _filled(reader: Actor, text: bytes) -> Iterator[bytes]:
    start = 0
    for found in _PLACEHOLDER.finditer(text):
        kind, contract_id, sha256 = (each.decode() for each in found.groups())
        pieces = downloads.checked_pieces(downloads.find(reader, UUID(contract_id), sha256))
        yield text[start : found.start()]
        yield from _in_base64(pieces) if kind == "raw" else _escaped(pieces)
        start = found.end()
    yield text[start:]


def _in_base64(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Encode whole groups of three bytes, since only the end may have padding."""
    rest = b""
    for piece in pieces:
        rest += piece
        whole = len(rest) - len(rest) % 3
        yield base64.b64encode(rest[:whole])
        rest = rest[whole:]
    yield base64.b64encode(rest)


def _escaped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a text as the inside of a JSON string."""
    for text in codecs.iterdecode(pieces, "utf-8"):
        yield as_one_line(exact_json.dumps(text)[1:-1])
