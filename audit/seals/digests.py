"""What a seal holds of an entry: its id, and a SHA-256 of all its other columns."""

import hashlib
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.db import connection

from audit.seals.id_ranges import LOWEST_ID, Spans

PAGE = 1_000

_LISTED = struct.Struct(">q32s")
# No setting of a session or a cluster changes this text. It is hashed here and not by a function
# in the database, which whoever edits the rows could replace too. WITH TIES keeps a second row
# with the same id from slipping between two pages.
_PAGE = """
    SELECT entry.* FROM unnest(%(firsts)s::bigint[], %(lasts)s::bigint[]) span (first, last),
    LATERAL (
        SELECT id, date_part('epoch', at), json_build_array(
            extract(epoch FROM at), action, actor_kind, actor_name, actor_id, key_id, address,
            request_id, agent_id, contract_id, details
        )::text
        FROM audit_entry WHERE id BETWEEN greatest(span.first, %(start)s) AND span.last
        ORDER BY id FETCH FIRST %(page)s ROWS WITH TIES
    ) entry
    ORDER BY id FETCH FIRST %(page)s ROWS WITH TIES
"""


class Digested(NamedTuple):
    id: int
    at: float  # seconds since the epoch
    digest: bytes


def page(spans: Spans, start: int = LOWEST_ID) -> list[Digested]:
    """The first `PAGE` entries in `spans` from the id `start` on. Call it in the system scope."""
    bounds = {"firsts": [first for first, _ in spans], "lasts": [last for _, last in spans]}
    with connection.cursor() as cursor:
        cursor.execute(_PAGE, {**bounds, "start": start, "page": PAGE})
        return [
            Digested(entry_id, at or 0.0, hashlib.sha256(text.encode()).digest())
            for entry_id, at, text in cursor.fetchall()
        ]


def every(spans: Spans) -> Iterator[Digested]:
    start = LOWEST_ID
    while spans and start <= spans[-1][1]:
        found = page(spans, start)
        yield from found
        if len(found) < PAGE:
            return
        start = found[-1].id + 1


def pack(entries: Iterable[Digested]) -> bytes:
    return b"".join(_LISTED.pack(entry.id, entry.digest) for entry in entries)


def unpack(listing: bytes) -> Iterator[tuple[int, bytes]]:
    return _LISTED.iter_unpack(listing)
