"""Finds the newest matches of a query without reading all of them.

A GIN index returns its matches in no order. So each entry has labels for the blocks of positions
that it is in, and a block with too many matches is searched again as its smaller blocks.
"""

from collections.abc import Iterator
from itertools import islice
from uuid import UUID

from core import db

SIZES = (2**9, 2**13, 2**17)
TOO_MANY = 128


def labels(position: int) -> list[str]:
    return [_label(level, position // size) for level, size in enumerate(SIZES)]


def newest_matches(query: str, newest: int, most: int) -> list[UUID]:
    """Return the messages that match, up to the position `newest`. Call this inside a scope."""

    def probe(level: int, *blocks: int) -> list[UUID] | None:
        within = " | ".join(f"'{_label(level, block)}'" for block in blocks)
        too_many = TOO_MANY if level else None
        found: list[UUID] | None = db.call(
            "search_messages", f"{query} & ({within})", newest, most, too_many
        )
        return found

    def walk(level: int, start: int, end: int) -> Iterator[UUID]:
        size = SIZES[level]
        for block in reversed(range(start // size, min(end, newest) // size + 1)):
            if (found := probe(level, block)) is None:
                yield from walk(level - 1, block * size, (block + 1) * size - 1)
            else:
                yield from found

    # A common word is among the very latest messages, and a large block would only waste time.
    last = newest // SIZES[0]
    latest = probe(0, last, last - 1) or []
    return latest if len(latest) == most else [*islice(walk(len(SIZES) - 1, 0, newest), most)]


def _label(level: int, block: int) -> str:
    return f"={level}{block:x}"
