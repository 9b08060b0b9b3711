"""Computes what a seal lists for an entry: its id, and a SHA-256 of all its other columns."""

import hashlib
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.db import connection

from audit.seals.id_ranges import LOWEST_ID, Ranges

PAGE = 1_000

_LISTED = struct.Struct(">q32s")
# The text of a row is the same under any setting of a session or cluster. It is hashed in Python,
# because whoever edits the rows could also replace a hash function in the database. WITH TIES keeps
# a second row with the same id from slipping between two pages.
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


class EntryDigest(NamedTuple):
    id: int
    at: float  # This is a Unix time.
    digest: bytes


def page(ranges: Ranges, start: int = LOWEST_ID) -> list[EntryDigest]:
    """Return up to `PAGE` entries in `ranges` from the id `start` on. It needs the system scope."""
    bounds = {"firsts": [first for first, _ in ranges], "lasts": [last for _, last in ranges]}
    with connection.cursor() as cursor:
        cursor.execute(_PAGE, {**bounds, "start": start, "page": PAGE})
        return [
            EntryDigest(entry_id, at or 0.0, hashlib.sha256(text.encode()).digest())
            for entry_id, at, text in cursor.fetchall()
        ]


def all_in(ranges: Ranges) -> Iterator[EntryDigest]:
    start = LOWEST_ID
    while ranges and start <= ranges[-1][1]:
        found = page(ranges, start)
        yield from found
        if len(found) < PAGE:
            return
        start = found[-1].id + 1


def pack(entries: Iterable[EntryDigest]) -> bytes:
    return b"".join(_LISTED.pack(entry.id, entry.digest) for entry in entries)


def unpack(listing: bytes) -> Iterator[tuple[int, bytes]]:
    return _LISTED.iter_unpack(listing)
