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

READ_SECONDS = 60  # for which a client may take nothing of an answer
CHECK_SECONDS = 1

MEGABYTE = 1024 * 1024
MOST_FOR_A_CREDENTIAL = 32 * MEGABYTE
MOST_FOR_AN_OWNER = 64 * MEGABYTE
MOST_IN_ALL = 128 * MEGABYTE

SMALL_BYTES = 64 * 1024  # up to here an answer fits a connection's buffers, and is not counted
BUFFER_BYTES = 192 * 1024  # what the web server and the system hold of a larger one


class Reader(NamedTuple):
    """Strangers count as one owner, None, and each of their addresses as a credential."""

    owner: UUID | None  # an agent or an operator
    credential: validity.Credential

    @classmethod
    def of(cls, agent: Actor) -> "Reader":
        return cls(agent.own_id, agent.key_id or "")


@dataclass(eq=False, slots=True)
class Held:
    """An answer that is being written."""

    reader: Reader
    drop: Callable[[], None]
    size: int = 0
    read_at: float = field(default_factory=time.monotonic)

    def resize(self, size: int) -> None:
        self.size = size
        if size:
            _make_room(self.reader)


_held: set[Held] = set()


def size_of_whole(body: bytes) -> int:
    return len(body) + BUFFER_BYTES if len(body) > SMALL_BYTES else 0


def size_with_piece(piece: bytes = b"") -> int:
    """Of an answer that is made piecewise, which also holds the rows of its next piece."""
    return max(2 * len(piece) + BUFFER_BYTES, MEGABYTE)


def require_room(body: Body, reader: Reader) -> None:
    """A read has changed nothing, so it is refused rather than have an earlier answer dropped."""
    size = size_of_whole(body) if isinstance(body, bytes) else size_with_piece()
    held = size and sum(each.size for each in _held if each.reader == reader)
    if held and held + size > MOST_FOR_A_CREDENTIAL:
        what = "MB of answers that this key or token has not read yet"
        raise RateLimited(what, MOST_FOR_A_CREDENTIAL // MEGABYTE, 1)


@contextmanager
def holding(reader: Reader, drop: Callable[[], None]) -> Iterator[Held]:
    _held.add(held := Held(reader, drop))
    try:
        yield held
    finally:
        _held.discard(held)


async def keep_dropping_revoked() -> None:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        if known := [each for each in _held if each.reader.owner]:
            credentials = {each.reader.credential for each in known}
            # While the database is down, nothing can be revoked.
            with suppress(DatabaseError, SetupError):
                revoked = await db.in_thread(None, validity.revoked, credentials)
                for each in known:
                    if each.reader.credential in revoked and each in _held:
                        _drop(each)
            del known


def _make_room(reader: Reader) -> None:
    """An answer that is alone may be larger than a bound."""
    bounds = {reader[:]: MOST_FOR_A_CREDENTIAL, reader[:1]: MOST_FOR_AN_OWNER, (): MOST_IN_ALL}
    for whose, most in bounds.items():
        group = [each for each in _held if each.size and each.reader[: len(whose)] == whose]
        while len(group) > 1 and sum(each.size for each in group) > most:
            heaviest = _of_heaviest(_of_heaviest(group, "reader.owner"), "reader")
            group.remove(stalest := min(heaviest, key=attrgetter("read_at")))
            _drop(stalest)


def _of_heaviest(group: list[Held], attribute: str) -> list[Held]:
    holder = attrgetter(attribute)
    sizes: Counter[object] = Counter()
    for each in group:
        sizes[holder(each)] += each.size
    [(heaviest, _)] = sizes.most_common(1)
    return [each for each in group if holder(each) == heaviest]


def _drop(held: Held) -> None:
    _held.remove(held)
    held.drop()
