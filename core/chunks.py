"""Bodies that may be too long to hold in memory, and so are made a piece at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from core import exact_json

PIECE_BYTES = 256 * 1024

# An iterator may read the database, so it must be advanced in a thread.
Body = bytes | Iterator[bytes]


def as_json(value: Any) -> Body:
    """Write a value as JSON. An iterator inside it becomes an array that is read lazily."""
    return in_pieces(_fragments(value)) if _holds_iterator(value) else exact_json.dumps(value)


def concatenated(*bodies: Body) -> Body:
    in_memory = [each for each in bodies if isinstance(each, bytes)]
    if len(in_memory) == len(bodies):
        return b"".join(in_memory)
    return chain.from_iterable([each] if isinstance(each, bytes) else each for each in bodies)


def in_pieces(fragments: Iterable[bytes]) -> Iterator[bytes]:
    """Join short fragments into larger pieces, since each piece costs a switch of threads."""
    piece = bytearray()
    for fragment in fragments:
        piece += fragment
        if len(piece) >= PIECE_BYTES:
            full, piece = bytes(piece), bytearray()
            yield full
    yield bytes(piece)


def _holds_iterator(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_iterator, value.values()))
    return hasattr(value, "__next__")


def _fragments(value: Any) -> Iterator[bytes]:
    if not _holds_iterator(value):
        yield exact_json.dumps(value)
    elif isinstance(value, dict):
        for index, (name, member) in enumerate(value.items()):
            yield (b"," if index else b"{") + exact_json.dumps(name) + b":"
            yield from _fragments(member)
        yield b"}"
    else:
        yield b"["
        for index, item in enumerate(value):
            yield b"," if index else b""
            yield from _fragments(item)
        yield b"]"
