"""Writes that are waiting at the same time share one transaction, which costs each of them less.

A process has one transaction of such writes under way. A write that finds none starts at once, and
those that arrive meanwhile form the next. Each is still the same call that it would be alone. One
that cannot have its locks at once goes alone, and so do all if their transaction fails.
sql/37_shared_commits.sql takes the locks.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from django.conf import settings

from core import async_db, db

# A transaction that takes longer than this may be waiting for a lock, so the next starts beside it.
PATIENCE_SECONDS = 0.02


class Locks(NamedTuple):
    """What a write is known to lock. Without a contract, that is its task's."""

    agent_id: UUID
    contract_id: UUID | None
    task_id: UUID | None


class _Write(NamedTuple):
    statement: db.Statement
    locks: Locks
    # This gets the write's row once it has committed, or None if the write is to go alone.
    outcome: "asyncio.Future[db.Row | None]"


async def write(statement: db.Statement, locks: Locks) -> db.Row:
    """Make a call that returns one row, and return that row once the call has committed."""
    queue = _queue(loop := asyncio.get_running_loop())
    if queue.is_busy:
        queue.waiting.append(_Write(statement, locks, outcome := loop.create_future()))
        return await outcome or await _alone(statement)
    with queue.turn():
        return await _alone(statement)


async def _alone(statement: db.Statement) -> db.Row:
    [row] = await async_db.execute(statement)
    return row


async def _together(writes: list[_Write]) -> list[db.Row | None]:
    """Commit the writes, and return the row of each, or None for one that was not made."""
    columns = zip(*(each.locks for each in writes), strict=True)
    locking = db.statement("lock_writes", "*", [*map(list, columns)], {})
    calls = [
        db.Statement(f"{sql} WHERE a2a.has_locks(%s)", [*values, place])
        for place, ((sql, values), _, _) in enumerate(writes, 1)
    ]
    try:
        # By then each of the requests has given up, so nothing is left to wait for a hung database.
        async with asyncio.timeout(settings.A2A_ANSWER_SECONDS):
            _, *results = await async_db.execute_together([locking, *calls])
    except async_db.RolledBack:
        return [None] * len(writes)
    return [rows[0] if rows else None for rows in results]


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
