"""The memory that answers take until they are read, and its bounds in each web process.

Past a bound, answers are dropped from whoever holds most, so nobody can lock another out.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

from django.db import Error as DatabaseError

from access.credentials import validity
from core import db
from core.actors import Actor
from core.chunks import Body
from core.refusals import RateLimited, SetupError

READ_SECONDS = 60  # A client may read nothing of an answer for this long.
CHECK_SECONDS = 1

MEGABYTE = 1024 * 1024
MAX_PER_CREDENTIAL = 32 * MEGABYTE
MAX_PER_OWNER = 64 * MEGABYTE
MAX_TOTAL = 128 * MEGABYTE

SMALL_BYTES = 64 * 1024  # An answer up to this size fits a connection's buffers, uncounted.
BUFFER_BYTES = 192 * 1024  # The web server and the kernel buffer this much of a larger one.


class Reader(NamedTuple):
    """Who reads an answer. Strangers share the owner None, with each address as a credential."""

    owner: UUID | None  # This is an agent or an operator.
    credential: validity.Credential

    @classmethod
    def of(cls, agent: Actor) -> "Reader":
        return cls(agent.own_id, agent.key_id or "")


@dataclass(eq=False, slots=True)
class UnreadAnswer:
    """An answer that is being written."""

    reader: Reader
    drop: Callable[[], None]
    size: int = 0
    read_at: float = field(default_factory=time.monotonic)

    def resize(self, size: int) -> None:
        self.size = size
        if size:
            _make_room(self.reader)


_answers: set[UnreadAnswer] = set()


def size_of_bytes(body: bytes) -> int:
    return len(body) + BUFFER_BYTES if len(body) > SMALL_BYTES else 0


def size_with_piece(piece: bytes = b"") -> int:
    """Return the memory of an answer made in pieces, which also holds its next piece's rows."""
    return max(2 * len(piece) + BUFFER_BYTES, MEGABYTE)


def require_room(body: Body, reader: Reader) -> None:
    """Refuse a read whose credential has too much unread, rather than drop an earlier answer."""
    size = size_of_bytes(body) if isinstance(body, bytes) else size_with_piece()
    unread = size and sum(each.size for each in _answers if each.reader == reader)
    if unread and unread + size > MAX_PER_CREDENTIAL:
        what = "MB of answers that this key or token has not read yet"
        raise RateLimited(what, MAX_PER_CREDENTIAL // MEGABYTE, 1)


@contextmanager
def tracking(reader: Reader, drop: Callable[[], None]) -> Iterator[UnreadAnswer]:
    _answers.add(answer := UnreadAnswer(reader, drop))
    try:
        yield answer
    finally:
        _answers.discard(answer)


async def keep_dropping_revoked() -> None:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        if known := [each for each in _answers if each.reader.owner]:
            credentials = {each.reader.credential for each in known}
            # While the database is down, nothing can be revoked.
            with suppress(DatabaseError, SetupError):
                revoked = await db.in_thread(None, validity.revoked, credentials)
                for each in known:
                    if each.reader.credential in revoked and each in _answers:
                        _drop(each)
            del known


def _make_room(reader: Reader) -> None:
    """Drop answers until each bound is kept. A single answer may be larger than a bound."""
    bounds = {reader[:]: MAX_PER_CREDENTIAL, reader[:1]: MAX_PER_OWNER, (): MAX_TOTAL}
    for whose, bound in bounds.items():
        group = [each for each in _answers if each.size and each.reader[: len(whose)] == whose]
        while len(group) > 1 and sum(each.size for each in group) > bound:
            heaviest = _of_heaviest(_of_heaviest(group, "reader.owner"), "reader")
            group.remove(stalest := min(heaviest, key=attrgetter("read_at")))
            _drop(stalest)


def _of_heaviest(group: list[UnreadAnswer], attribute: str) -> list[UnreadAnswer]:
    holder = attrgetter(attribute)
    sizes: Counter[object] = Counter()
    for each in group:
        sizes[holder(each)] += each.size
    [(heaviest, _)] = sizes.most_common(1)
    return [each for each in group if holder(each) == heaviest]


def _drop(answer: UnreadAnswer) -> None:
    _answers.remove(answer)
    answer.drop()
