"""Writes that are waiting at the same time share one transaction, which costs each of them less.

A process has one transaction of such writes under way. A write that finds none starts at once, and
those that arrive meanwhile form the next. One that cannot have its locks at once is left out, and
so are all if their transaction fails. Such a write tries once more, and then goes alone.
sql/37_shared_commits.sql takes the locks.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings

from core import async_db, db

# A transaction that takes longer than this may be waiting for a lock, so the next starts beside it.
PATIENCE_SECONDS = 0.02
TRIES = 2  # Most locks that are in the way belong to another process's commit, and are soon gone.


class Locks(NamedTuple):
    """What a write is known to lock. Without a contract, that is its task's."""

    agent_id: UUID
    contract_id: UUID | None
    task_id: UUID | None


class Call(NamedTuple):
    """A call of an SQL function that returns one row. `select` lists the columns to read."""

    function: str
    select: str
    arguments: Sequence[Any]

    def statement(self) -> db.Statement:
        return db.statement(self.function, self.select, self.arguments, {})


class _Write(NamedTuple):
    call: Call
    locks: Locks
    # This gets the write's row once it has committed, or None if the write was not made.
    outcome: "asyncio.Future[db.Row | None]"


async def write(call: Call, locks: Locks) -> db.Row:
    """Make the call, and return its row once it has committed."""
    queue = _queue(loop := asyncio.get_running_loop())
    for _ in range(TRIES):
        if not queue.is_busy:
            with queue.turn():
                return await _alone(call)
        queue.waiting.append(waiting := _Write(call, locks, loop.create_future()))
        if row := await waiting.outcome:
            return row
    return await _alone(call)


async def _alone(call: Call) -> db.Row:
    [row] = await async_db.execute(call.statement())
    return row


async def _together(writes: list[_Write]) -> list[db.Row | None]:
    """Commit the writes, and return the row of each, or None for one that was not made."""
    columns = zip(*(each.locks for each in writes), strict=True)
    locking = db.statement("lock_writes", "*", [*map(list, columns)], {})
    calls = dict(enumerate((each.call for each in writes), 1))
    try:
        # By then each of the requests has given up, so nothing is left to wait for a hung database.
        async with asyncio.timeout(settings.A2A_ANSWER_SECONDS):
            _, *results = await async_db.execute_together([locking, *_statements(calls)])
    except async_db.RolledBack:
        results = []
    made = {row["place"]: row for rows in results for row in rows}
    return [made.get(place) for place in calls]


def _statements(calls: dict[int, Call]) -> Iterator[db.Statement]:
    """Yield the statements that make the calls which have their locks. Each row has a `place`."""
    sends = {place: call for place, call in calls.items() if call.function == "send_message"}
    if sends:
        rows = [(place, *call.arguments) for place, call in sends.items()]
        select = next(iter(sends.values())).select
        yield db.bulk_statement("send_messages", f"place, {select}", "send", rows)
    for place, call in calls.items():
        if place not in sends:
            sql, values = call._replace(select=f"%s::integer AS place, {call.select}").statement()
            yield db.Statement(f"{sql} WHERE a2a.has_locks(%s)", [place, *values, place])


class _Queue:
    def __init__(self) -> None:
        self.waiting: list[_Write] = []
        self._holder: object = None  # This stands for the transaction that the waiting ones follow.
        self._commits: set[asyncio.Task[None]] = set()

    @property
    def is_busy(self) -> bool:
        return self._holder is not None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Have other writes wait until the block ends, or until their patience does."""
        holder = self._holder = object()
        timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._pass_on, holder)
        try:
            yield
        finally:
            timer.cancel()
            self._pass_on(holder)

    def _pass_on(self, holder: object) -> None:
        if self._holder is not holder:
            return
        self._holder = None
        if self.waiting:
            self._holder = commit = asyncio.create_task(self._commit_waiting())
            self._commits.add(commit)
            commit.add_done_callback(self._commits.remove)

    async def _commit_waiting(self) -> None:
        writes = [each for each in self.waiting if not each.outcome.cancelled()]
        self.waiting = []
        with self.turn():
            try:
                rows = await _together(writes) if len(writes) > 1 else [None] * len(writes)
            except Exception as error:
                # The transaction may have committed, so no write is tried again.
                for each in writes:
                    if not each.outcome.done():
                        each.outcome.set_exception(error)
                return
        for each, row in zip(writes, rows, strict=True):
            if not each.outcome.done():
                each.outcome.set_result(row)


@lru_cache(maxsize=1)
def _queue(_loop: asyncio.AbstractEventLoop) -> _Queue:
    return _Queue()
